package experiment

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/home/caller"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// Subjects says where an experiment's subjects come from. At most one of Typed, List and Selection is set.
type Subjects struct {
	Typed []subject.Subject
	// List is a file, a URL, or "-" for Stdin.
	List        string
	ListOptions subject.ListOptions
	Stdin       io.Reader
	// Selection is a value of --crates. Verdicts narrows a retry to the subjects that had one of them.
	Selection     string
	SelectOptions registry.SelectOptions
	Verdicts      []results.Verdict
	Overrides     subject.Overrides
}

// origin is what is stored of Subjects, to tell whether a later command means the same ones.
type origin struct {
	// Selection is compared as text, because what it selects changes from day to day.
	Selection string `json:"selection,omitempty"`
	Digest    string `json:"digest"`
	Count     int    `json:"count"`
	// RetryOf names the experiment whose lockfiles are built.
	RetryOf string `json:"retry_of,omitempty"`
}

func (s Subjects) given() bool { return len(s.Typed) > 0 || s.List != "" || s.Selection != "" }

func (s Subjects) selectionText() string {
	text := s.Selection
	if selection, _ := registry.ParseSelection(text); selection.Kind == registry.Random {
		text += fmt.Sprintf(" --seed %d", s.SelectOptions.Seed)
	}
	for _, verdict := range s.Verdicts {
		text += " --verdict " + string(verdict)
	}
	return redact.Secrets(text)
}

func (s Subjects) originOf(spool *Spool) origin {
	stored := origin{Selection: s.selectionText(), Digest: fmt.Sprintf("%x", spool.digest), Count: spool.Count}
	if selection, _ := registry.ParseSelection(s.Selection); selection.Kind == registry.Retry {
		stored.RetryOf = selection.Name
	}
	return stored
}

// Read spools the subjects. It calls the two functions only for a selection that needs them.
func (s Subjects) Read(ctx context.Context, crates func() (*registry.Client, error), store func() (*results.Store, error)) (*Spool, error) {
	subjects := each(s.Typed)
	switch {
	case s.List != "":
		subjects = subject.ReadList(ctx, s.List, s.Stdin, s.ListOptions)
	case s.Selection != "":
		selection, err := registry.ParseSelection(s.Selection)
		if err != nil {
			return nil, err
		}
		if selection.Kind == registry.Retry {
			earlier, err := store()
			if err != nil {
				return nil, err
			}
			return NewSpool(s.retry(ctx, earlier, selection.Name))
		}
		client, err := crates()
		if err != nil {
			return nil, err
		}
		s.SelectOptions.List = s.ListOptions
		selected, err := client.Select(ctx, selection, s.SelectOptions)
		if err != nil {
			return nil, err
		}
		subjects = each(selected)
	}
	if s.SelectOptions.Dump != "" && (s.List != "" || strings.HasPrefix(strings.TrimSpace(s.Selection), string(registry.List))) {
		client, err := crates()
		if err == nil {
			subjects, err = client.CountDownloads(ctx, subjects, s.SelectOptions)
		}
		if err != nil {
			return nil, err
		}
	}
	return NewSpool(func(yield func(Listed, error) bool) {
		for listed, err := range subjects {
			if !yield(Listed{Subject: s.Overrides.Apply(listed)}, err) {
				return
			}
		}
	})
}

func each(subjects []subject.Subject) iter.Seq2[subject.Subject, error] {
	return func(yield func(subject.Subject, error) bool) {
		for _, s := range subjects {
			if !yield(s, nil) {
				return
			}
		}
	}
}

func (s Subjects) retry(ctx context.Context, store *results.Store, name string) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		if _, err := Find(ctx, store, name); err != nil {
			yield(Listed{}, err)
			return
		}
		for entry, err := range store.Entries(ctx, name, s.Verdicts...) {
			listed := Listed{Revision: entry.Revision}
			if err == nil {
				err = json.Unmarshal(entry.Spec, &listed.Subject)
			}
			if listed.Subject = s.Overrides.Apply(listed.Subject); !yield(listed, err) {
				return
			}
		}
	}
}

// ParseTyped reads a subject from the command line, where a missing folder is more likely a slip than a result.
func ParseTyped(text string) (subject.Subject, error) {
	typed, err := subject.Parse(text, "")
	if err != nil || typed.Kind != subject.Folder {
		return typed, err
	}
	caller.Bring(typed.Path)
	if info, err := os.Stat(typed.Path); err != nil || !info.IsDir() {
		return typed, fault.Input("there is no folder %s; name the folder that holds Cargo.toml", typed.Path)
	}
	return typed, nil
}

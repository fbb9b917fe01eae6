package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"path/filepath"
	"slices"

	"cratequake/internal/files/atomicfile"
	"cratequake/internal/files/fileio"
)

// pass is one program's way through the list.
type pass struct {
	Name    string   `json:"name"`
	Crates  []string `json:"crates"`
	Workers int      `json:"workers"`
	Cores   int      `json:"cores"`
	timing
	RustcRuns int `json:"rustc_runs"`
	// DependencyUnits counts the different ones compiled, and RepeatedUnits those compiled more than once.
	DependencyUnits int `json:"dependency_units"`
	RepeatedUnits   int `json:"repeated_units"`
	// Builds holds each build that ran, by "SUBJECT SIDE".
	Builds map[string]build `json:"builds,omitempty"`

	// The rest is cratequake's alone.
	PeakMiB       float64        `json:"peak_mib,omitempty"`
	Verdicts      map[string]int `json:"verdicts,omitempty"`
	ReusedUnits   int            `json:"reused_units,omitempty"`
	ReplayedUnits int            `json:"replayed_units,omitempty"`
	// Uncounted is the number of builds that did not say what they compiled.
	Uncounted int `json:"uncounted,omitempty"`
	// ConfirmSeconds is the sum of the stages that confirm a difference, try a remedy or build a candidate.
	ConfirmSeconds float64 `json:"confirm_seconds,omitempty"`
	// StoreBytes is the size of the compiled dependencies at the end.
	StoreBytes int64             `json:"store_bytes,omitempty"`
	Answers    map[string]answer `json:"answers,omitempty"`
}

// build is one subject on one side.
type build struct {
	Passed bool `json:"passed"`
	// Dependencies are sorted, each as name@version. Those from the store are missing.
	Dependencies []string `json:"dependencies"`
	// Messages are the sorted headlines and places of all that the compiler said. The peer has none.
	Messages []string `json:"messages,omitempty"`
}

func buildKey(subject, side string) string { return subject + " " + side }

func (p *pass) countUnits(compiled []string) {
	times := map[string]int{}
	for _, unit := range compiled {
		if times[unit]++; times[unit] == 2 {
			p.RepeatedUnits++
		}
	}
	p.DependencyUnits = len(times)
}

// archive is a folder with the latest figures: every pass in results.json, and their summary in results.md.
type archive string

func (a archive) load(crates []string) (map[string]*pass, error) {
	passes := map[string]*pass{}
	if err := fileio.ReadJSON(filepath.Join(string(a), "results.json"), &passes); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the figures in %s are damaged (%w); remove the folder", a, err)
	}
	for _, p := range passes {
		if !slices.Equal(p.Crates, crates) {
			return nil, fmt.Errorf("the figures in %s are for other crates; remove the folder or choose another with -out", a)
		}
	}
	return passes, nil
}

func (a archive) save(p *pass) error {
	log.Printf("%s: %.1f s, %.1f CPU s, %d rustc runs", p.Name, p.WallSeconds, p.CPUSeconds, p.RustcRuns)
	passes, err := a.load(p.Crates)
	if err != nil {
		return err
	}
	passes[p.Name] = p
	data, err := json.MarshalIndent(passes, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(a.write("results.json", data), a.write("results.md", []byte(markdown(passes))))
}

func (a archive) write(name string, data []byte) error {
	return atomicfile.Write(filepath.Join(string(a), name), atomicfile.Public, atomicfile.Bytes(data))
}

func decodeLines[T any](r io.Reader) ([]T, error) {
	var rows []T
	for decoder := json.NewDecoder(r); ; {
		var row T
		if err := decoder.Decode(&row); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
}

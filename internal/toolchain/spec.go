package toolchain

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// Spec is a toolchain as typed. Exactly one of Name, Commit and Folder is set.
type Spec struct {
	Text   string // all of it, with suffixes
	Name   string // a rustup name or a link
	Commit string // a CI build of rust-lang/rust
	Try    bool   // Commit is a try build
	Folder string // absolute

	RustFlags, RustdocFlags, CargoFlags, Target string
	Patches                                     []PatchSpec
}

// PatchSpec replaces a registry crate with a git branch (URL and Branch) or with a folder (Path, absolute).
type PatchSpec struct {
	Name   string `json:"name"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	Path   string `json:"path,omitempty"`
}

var (
	plainName   = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]{0,127}$`)
	crateName   = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	commitHash  = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	knownSuffix = regexp.MustCompile(`^(rustflags|rustdocflags|cargoflags|target|patch)(=|\+|$)`)
	anySuffix   = regexp.MustCompile(`^[a-z_-]+=`)
)

// Parse reads a toolchain and its suffixes. Relative folders start from the working folder.
func Parse(text string) (Spec, error) {
	spec, err := parse(strings.TrimSpace(text))
	if err != nil {
		return Spec{}, fault.Input("%s", redact.Line(redact.Secrets(fmt.Sprintf("toolchain %q: %v", text, err))))
	}
	return spec, nil
}

// String is the text that Parse read.
func (s Spec) String() string { return s.Text }

// Base is the toolchain without its suffixes.
func (s Spec) Base() string {
	switch {
	case s.Try:
		return "try#" + s.Commit
	case s.Commit != "":
		return "master#" + s.Commit
	}
	return s.Name + s.Folder
}

// Suffixes is what follows the base, from its first "+", as typed.
func (s Spec) Suffixes() string { return s.Text[len(splitSuffixes(s.Text)[0]):] }

// AbsoluteSuffixes is Suffixes with the absolute path of each patch that is a folder, so that it holds in any working folder.
func (s Spec) AbsoluteSuffixes() string {
	parts := splitSuffixes(s.Text)
	parts[0] = ""
	for _, patch := range s.Patches {
		prefix := "patch=" + patch.Name + "="
		at := slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(part, prefix) })
		if at >= 0 && patch.Path != "" {
			parts[at] = prefix + patch.Path
		}
	}
	return strings.Join(parts, "+")
}

func parse(text string) (Spec, error) {
	spec := Spec{Text: text}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return spec, errors.New("it contains a control character or is not UTF-8; type it again")
	}
	parts := splitSuffixes(text)
	if err := spec.setBase(parts[0]); err != nil {
		return spec, err
	}
	for _, part := range parts[1:] {
		if err := spec.addSuffix(part); err != nil {
			return spec, err
		}
	}
	return spec, nil
}

// splitSuffixes cuts at "+" as crater does, except within a path (c++/rust) or a list of
// target features (=+avx2,+fma), which crater cannot express.
func splitSuffixes(text string) []string {
	var parts []string
	start := 0
	for i := range len(text) {
		if text[i] != '+' {
			continue
		}
		part, rest := text[start:i], text[i+1:]
		inPath := start == 0 && isPath(part) || strings.HasPrefix(part, "patch=")
		inFeatures := start > 0 && (strings.HasSuffix(part, "=") || strings.HasSuffix(part, ","))
		if knownSuffix.MatchString(rest) || anySuffix.MatchString(rest) || !inPath && !inFeatures {
			parts, start = append(parts, part), i+1
		}
	}
	return append(parts, text[start:])
}

func isPath(text string) bool { return text == "." || text == ".." || strings.Contains(text, "/") }

func (s *Spec) setBase(base string) (err error) {
	kind, commit, hasCommit := strings.Cut(base, "#")
	switch {
	case base == "":
		return errors.New("the name is missing; start with one such as stable or 1.80.0, without a leading +")
	case strings.Contains(base, "://"):
		return errors.New("an address is not a toolchain; for a pull request use --pr")
	case isPath(base):
		s.Folder, err = absolute(base)
	case hasCommit && kind != "try" && kind != "master" && kind != "main":
		return errors.New("a CI build is written try#SHA, master#SHA or main#SHA")
	case hasCommit && !commitHash.MatchString(commit):
		return errors.New("a CI build needs all 40 digits of its commit after the #")
	case hasCommit:
		s.Commit, s.Try = strings.ToLower(commit), kind == "try"
	case commitHash.MatchString(base):
		s.Commit = strings.ToLower(base)
	case plainName.MatchString(base):
		s.Name = base
	default:
		return errors.New("use a rustup name such as stable, try#SHA, or a folder such as ./build/host/stage1")
	}
	return err
}

func (s *Spec) addSuffix(part string) error {
	key, value, _ := strings.Cut(part, "=")
	if !knownSuffix.MatchString(part) {
		return fmt.Errorf("+%s is not a known suffix; use +rustflags=, +rustdocflags=, +cargoflags=, +target= or +patch=", key)
	}
	fields := map[string]*string{"rustflags": &s.RustFlags, "rustdocflags": &s.RustdocFlags, "cargoflags": &s.CargoFlags, "target": &s.Target}
	switch {
	case strings.TrimSpace(value) == "" || fields[key] == nil && key != "patch":
		return fmt.Errorf("+%s needs a value after an =", key)
	case key == "patch":
		return s.addPatch(value)
	case key == "target" && !plainName.MatchString(value):
		return errors.New("+target needs a target's name, such as wasm32-unknown-unknown")
	}
	*fields[key] = value
	return nil
}

func (s *Spec) addPatch(value string) (err error) {
	malformed := errors.New("write a patch as +patch=NAME=URL=BRANCH, with a URL such as https://host/repo, or as +patch=NAME=PATH")
	name, place, _ := strings.Cut(value, "=")
	if !crateName.MatchString(name) || place == "" || strings.HasPrefix(place, "git@") {
		return malformed
	}
	if slices.ContainsFunc(s.Patches, func(other PatchSpec) bool { return other.Name == name }) {
		return fmt.Errorf("%s is patched twice; keep one", name)
	}
	patch := PatchSpec{Name: name}
	if strings.Contains(place, "://") {
		patch.URL, patch.Branch, _ = strings.Cut(place, "=")
		if address, err := url.Parse(patch.URL); err != nil || address.Scheme == "" || patch.Branch == "" {
			return malformed
		}
	} else if patch.Path, err = absolute(place); err != nil {
		return err
	}
	s.Patches = append(s.Patches, patch)
	return nil
}

// absolute also expands "~/", which a shell leaves alone after an "=".
func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(user, rest)
	}
	return filepath.Abs(path)
}

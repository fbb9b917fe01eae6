package digest

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/internal/text/shell"
	"cratequake/results"
)

// Reproduce is the command that builds a source again on the same compilers.
func (r *Run) Reproduce(source Source) string {
	words := []string{"check", source.Pinned, "--start", typedAgain(r.Start), "--end", typedAgain(r.End)}
	if r.Mode != "" && r.Mode != "check" {
		words = append(words, "--mode", r.Mode)
	}
	if r.CapLints != "" && r.CapLints != "forbid" {
		words = append(words, "--cap-lints", r.CapLints)
	}
	// The default image and the host's are whatever a machine can get.
	if r.Image != "" && r.Image != "slim" && r.Image != "host" {
		words = append(words, "--image", r.Image)
	}
	if r.Thorough {
		words = append(words, "--thorough")
	}
	if r.ForcePatch {
		words = append(words, "--force-patch")
	}
	if r.AsIs {
		words = append(words, "--as-is")
	}
	// The command finds the same adjustments again.
	var details []string
	for _, adjustment := range source.Adjustments {
		details = append(details, shellSyntax.ReplaceAllString(redact.Line(adjustment.Detail), ""))
	}
	if len(details) > 0 {
		return Command(words...) + "\n# adjusted: " + strings.Join(details, ", ")
	}
	return Command(words...)
}

// shellSyntax must stay out of a comment, because an interactive zsh has no comments and would run a pasted one as a command.
var shellSyntax = regexp.MustCompile(`[^\pL\pN _.,:/@+=-]`)

// typedAgain names a toolchain so that a command finds the same compiler, later and from any working folder.
func typedAgain(t results.Toolchain) string {
	switch {
	case path.IsAbs(t.Pinned):
		return t.Pinned
	case t.Folder != "":
		// The name of a release holds no plus sign, so the first one begins the suffixes.
		release, _, _ := strings.Cut(t.Pinned, "+")
		return t.Folder + t.Pinned[len(release):]
	case path.IsAbs(t.Name):
		// Earlier releases stored no Folder.
		return t.Name
	}
	return cmp.Or(t.Pinned, t.Name)
}

// ReproduceFrom is a script that writes a small crate into a new folder, and builds it in the place of source.
func (r *Run) ReproduceFrom(crate results.Reduction, source Source) string {
	var script strings.Builder
	script.WriteString("(\nset -e\nfolder=$(mktemp -d)\ncd \"$folder\"\n")
	made := map[string]bool{".": true}
	for _, file := range crate.Files {
		name, text := cleanLine(file.Path), cleanText(strings.ReplaceAll(file.Text, "\r\n", "\n"))
		if dir := path.Dir(name); !made[dir] {
			made[dir] = true
			script.WriteString(shell.Line("mkdir", "-p", "./"+dir) + "\n")
		}
		end := "EOF"
		for strings.Contains(text, end) {
			end += "_"
		}
		fmt.Fprintf(&script, "cat > %s <<'%s'\n%s\n%[2]s\n", shell.Line("./"+name), end, strings.TrimSuffix(text, "\n"))
	}
	folder := strings.TrimSuffix("./"+cleanLine(crate.Folder), ".")
	source.Pinned = subject.Subject{Kind: subject.Folder, Path: folder, Options: source.options}.String()
	return script.String() + r.Reproduce(source) + "\n)"
}

// localPatch matches a suffix that patches a crate with a folder.
var localPatch = regexp.MustCompile(`\+patch=[\w-]+=(?:file:|[^:+]*(?:$|\+))`)

// HasLocalToolchain tells whether a side needs a folder that only the machine of the run has.
func (r *Run) HasLocalToolchain() bool {
	return slices.ContainsFunc([]string{typedAgain(r.Start), typedAgain(r.End)}, func(name string) bool {
		return path.IsAbs(name) || localPatch.MatchString(name)
	})
}

// Command is a cratequake command line for a POSIX shell.
func Command(arguments ...string) string { return "cratequake " + shell.Line(arguments...) }

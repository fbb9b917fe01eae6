package cargo

import (
	"path"
	"slices"

	"cratequake/results"
)

// foreignMacro finds the macro of another package that wrote the code which an error marks. Code that was passed to a macro
// is its caller's, and rustc gives that no expansion.
func (o *compileOutput) foreignMacro(d diagnostic, paths locator) *results.Macro {
	primary := slices.IndexFunc(d.Spans, func(s span) bool { return s.Primary })
	if primary < 0 {
		return nil
	}
	// The innermost macro is often the standard library's, and then the one that called it counts.
	for s := d.Spans[primary]; s.Expansion != nil; s = s.Expansion.Span {
		if s.Expansion.Definition == nil {
			continue
		}
		for dir := path.Dir(paths.absolute(*s.Expansion.Definition)); dir != "/" && dir != "."; dir = path.Dir(dir) {
			owner, found := o.libraries[dir]
			switch {
			case within(dir, rustPath):
			case dir == paths.pkg, found && !owner.Dependency:
				return nil
			case found:
				const longestName = 200
				return &results.Macro{Name: clip(s.Expansion.Name, longestName), Package: owner.Package, Version: owner.Version}
			}
		}
	}
	return nil
}

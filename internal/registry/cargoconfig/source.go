package cargoconfig

import "cratequake/internal/fault"

// Cargo's name for the registry that dependencies come from unless they name another.
const defaultName = "crates-io"

// Replacement is what stands in for the default registry. At most one field is set, and none if nothing does.
type Replacement struct {
	// Index is a registry's URL as cargo writes it: with the prefix "sparse+", or else a git repository.
	Index string
	// LocalRegistry is a folder of .crate files with an index.
	LocalRegistry string
	// Directory is a folder of unpacked crates, as `cargo vendor` writes it.
	Directory string
}

// Replacement follows the default registry's chain of replace-with to its end.
func (c *Config) Replacement() (Replacement, error) {
	name := defaultName
	for steps := 0; c.Source[name].ReplaceWith != ""; steps++ {
		if steps > len(c.Source) {
			return Replacement{}, fault.Input("replace-with forms a cycle at [source.%s] in cargo's configuration; correct it", name)
		}
		name = c.Source[name].ReplaceWith
	}
	s := c.Source[name]
	switch r := c.Registries[c.registryNamed(name)]; {
	case name == defaultName:
		return Replacement{}, nil
	case s.Registry != "":
		return Replacement{Index: s.Registry}, nil
	case s.LocalRegistry != "":
		return Replacement{LocalRegistry: s.LocalRegistry}, nil
	case s.Directory != "":
		return Replacement{Directory: s.Directory}, nil
	case r.Index != "":
		return Replacement{Index: r.Index}, nil
	}
	return Replacement{}, fault.Input("cargo's configuration replaces the default registry with %q, "+
		"which has no registry, local-registry or directory; add one to [source.%[1]s]", name)
}

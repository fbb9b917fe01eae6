package registry

import (
	"cmp"
	"context"
	"strings"
)

// KnownDependencies returns a look-up of the crates that a crate's newest release names. It downloads no
// dump for that: with none at hand it knows nothing.
func (c *Client) KnownDependencies(ctx context.Context, options SelectOptions) func(crate string) []string {
	var known *digest
	if options.Dump == "" || strings.HasPrefix(options.Dump, "http://") || strings.HasPrefix(options.Dump, "https://") {
		known = c.cachedDigest(cmp.Or(options.Dump, c.crateDir()))
	} else {
		known, _ = c.loadDigest(ctx, options)
	}
	names, uses := map[uint32]string{}, map[string][]uint32{}
	if known != nil {
		for _, crate := range known.Crates {
			names[crate.ID], uses[crate.Name] = crate.Name, crate.Dependencies
		}
	}
	return func(crate string) []string {
		var found []string
		for _, id := range uses[crate] {
			found = append(found, names[id])
		}
		return found
	}
}

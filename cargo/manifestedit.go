package cargo

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"cratequake/internal/text/tomlguard"
)

// manifestText is a manifest as it was written. It is never encoded anew, since that would mend syntax that an
// older cargo refuses. A key is dropped by giving it a name that cargo ignores.
type manifestText string

const droppedPrefix = "dropped-"

// keyChange drops a key of a manifest, and gives it a new value if tables, entries or texts holds one.
type keyChange struct {
	key string
	// inPackage means that the key is in [package], and not at the top.
	inPackage bool
	// within leads to the table that has the key, if that is another.
	within  []string
	tables  []table
	entries table
	texts   []string
	// dropped says in words what is lost.
	dropped []string
}

func (c keyChange) owner(text string) (owner table, valid bool) {
	var manifest table
	if tomlguard.Check(text) != nil || toml.Unmarshal([]byte(text), &manifest) != nil {
		return nil, false
	}
	if c.inPackage {
		return manifest.packageTable(), true
	}
	return manifest.table(c.within...), true
}

// apply returns the text as it was where the key cannot be found, as when it is spelled with escapes.
func (c keyChange) apply(text manifestText) (edited manifestText, applied bool) {
	renamed := c.rename(string(text))
	if owner, valid := c.owner(renamed); !valid || owner[c.key] != nil {
		return text, false
	}
	switch {
	case len(c.tables) > 0:
		added, err := table{c.key: c.tables}.encode()
		return manifestText(renamed + "\n" + string(added)), err == nil
	case len(c.entries) > 0:
		whole := table{}
		maps.Copy(whole.ensure(append(slices.Clone(c.within), c.key)...), c.entries)
		added, err := whole.encode()
		// The encoder gives each table above a heading too, and none may be defined a second time.
		for range c.within {
			_, added, _ = bytes.Cut(bytes.TrimLeft(added, "\n"), []byte("\n"))
		}
		return manifestText(renamed + "\n" + string(added)), err == nil
	case len(c.texts) > 0:
		// A plain key must come before the first table.
		added, err := table{c.key: c.texts}.encode()
		return manifestText(string(added) + strings.TrimPrefix(renamed, "\ufeff")), err == nil
	default:
		return manifestText(renamed), true
	}
}

// rename numbers each place where the key's word occurs, and lets the decoder say which of them are that key.
func (c keyChange) rename(text string) string {
	pieces := strings.Split(text, c.key)
	join := func(spell func(place int) string) string {
		var joined strings.Builder
		joined.WriteString(pieces[0])
		for place, piece := range pieces[1:] {
			joined.WriteString(spell(place) + piece)
		}
		return joined.String()
	}
	numbered := func(place int) string { return fmt.Sprintf("%s-place-%d-", c.key, place) }
	owner, _ := c.owner(join(numbered))
	return join(func(place int) string {
		if owner[numbered(place)] != nil {
			return droppedPrefix + c.key
		}
		return c.key
	})
}

package cargo

import (
	"path"
	"strings"

	"cratequake/internal/text/decode"
)

// packageID is cargo's name for a package, decoded.
type packageID struct {
	name, version string
	// dir is set for a package in a folder.
	dir string
}

// parsePackageID reads "NAME VERSION (SOURCE)" and, from about 1.77, "SOURCE#NAME@VERSION" or "SOURCE#VERSION".
func parsePackageID(text string) packageID {
	var id packageID
	var source string
	if name, rest, spaced := strings.Cut(text, " "); spaced {
		id.name = name
		id.version, source, _ = strings.Cut(rest, " ")
		source = strings.TrimSuffix(strings.TrimPrefix(source, "("), ")")
	} else if at := strings.LastIndex(text, "#"); at >= 0 {
		source, id.version = text[:at], text[at+1:]
		if name, version, named := strings.Cut(id.version, "@"); named {
			id.name, id.version = name, version
		} else {
			address, _, _ := strings.Cut(source, "?")
			id.name = decode.Percent(path.Base(address))
		}
	}
	if dir, isFolder := strings.CutPrefix(source, "path+file://"); isFolder {
		id.dir = path.Clean(decode.Percent(dir))
	}
	return id
}

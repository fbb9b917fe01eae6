package diskbudget

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cratequake/cargo"
	"cratequake/internal/cache/unitcache"
	"cratequake/internal/files/fileio"
)

const leaseName = "lease"

// leases holds the names of the downloads and the compiled units of the subjects in progress.
type leases map[string]bool

func crateLease(nameAndVersion string) string { return "crate " + nameAndVersion }
func indexLease(name string) string           { return "index " + strings.ToLower(name) }
func gitLease(repository string) string       { return "git " + strings.ToLower(repository) }

// unitLeases names what these toolchains compile of a package, given as "NAME VERSION".
func unitLeases(release string, toolchainIDs []string) []string {
	names := []string{unitcache.Tag(unitcache.AnyToolchain, release)}
	for _, id := range toolchainIDs {
		names = append(names, unitcache.Tag(id, release))
	}
	return names
}

// Lease marks a lockfile's downloads as used now, and keeps them from eviction for as long as the folder
// exists, which lies in a process's scratch area. It also keeps their compiled units, because each further pass
// or build of the subject starts with an empty target folder. Call it within Downloading.
func (b *Budget) Lease(dir string, packages []cargo.Package, toolchainIDs ...string) error {
	archives := b.archiveFolders()
	var names strings.Builder
	now := time.Now()
	for _, p := range packages {
		names.WriteString(strings.Join(unitLeases(p.Name+" "+p.Version, toolchainIDs), "\n") + "\n")
		if address, isGit := strings.CutPrefix(p.Source, "git+"); isGit {
			address, _, _ = strings.Cut(strings.ReplaceAll(address, "#", "?"), "?")
			names.WriteString(gitLease(strings.TrimSuffix(path.Base(address), ".git")) + "\n")
		} else if stem := p.Name + "-" + p.Version; p.Source != "" && !strings.Contains(stem, "/") {
			names.WriteString(crateLease(stem) + "\n" + indexLease(p.Name) + "\n")
			for _, folder := range archives {
				_ = os.Chtimes(filepath.Join(folder, stem+".crate"), now, now)
			}
		}
	}
	return fileio.Append(filepath.Join(dir, leaseName), names.String())
}

func (b *Budget) leases() leases {
	held := leases{}
	for _, file := range glob(b.Dirs.Scratch(), "*", "*", leaseName) {
		text, _ := os.ReadFile(file)
		for name := range strings.Lines(string(text)) {
			held[strings.TrimSuffix(name, "\n")] = true
		}
	}
	return held
}

func (held leases) size(entries []entry) (total int64) {
	for _, e := range entries {
		if held[e.lease] {
			total += e.size
		}
	}
	return total
}

// Archives counts the downloads of these packages that the home has. A count that has fallen means that some were evicted.
func (b *Budget) Archives(packages []cargo.Package) (count int) {
	for _, folder := range b.archiveFolders() {
		for _, p := range packages {
			if _, err := os.Lstat(filepath.Join(folder, p.Name+"-"+p.Version+".crate")); err == nil {
				count++
			}
		}
	}
	return count
}

func (b *Budget) archiveFolders() []string {
	return glob(b.Dirs.Dependencies(), "*", "registry", "cache", "*")
}

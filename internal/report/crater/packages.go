package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/results"
)

// Crater mounts the subject here.
const workFolder = "/opt/rustwide/workdir"

// outFolder starts the name of a generated file. Lines in those move between releases, so results leave them out.
const outFolder = "$OUT_DIR/"

// packageTarget stands for all of a package's targets, which a log does not tell apart.
func packageTarget(name, version string, dependency bool) results.Target {
	return results.Target{Package: name, Version: version, Kind: "lib", Name: name, Dependency: dependency}
}

// mention is a line on which cargo names a package.
type mention struct {
	results.Target
	at int
	// source is a folder, a git URL with its commit, or empty for the registry.
	source string
}

// packageIndex says which package a message belongs to, which rendered text leaves out.
type packageIndex struct {
	own               results.Target
	root              string
	started, failures []mention
}

var (
	startedPackage = regexp.MustCompile(`^ +(?:Compiling|Checking|Documenting|Fresh) (\S+) v(\S+)(?: \((.*)\))?$`)
	registryPath   = regexp.MustCompile(`(?:^|/registry/src/[^/]+/)([\w-]+?)-(\d+\.\d+\.\d+[^/]*)/(.*)`)
	checkoutPath   = regexp.MustCompile(`/git/checkouts/([^/]+)-[0-9a-f]{16}/([0-9a-f]{7,})/(?:.*?/)??(src/.*|[^/]+)$`)
	generatedPath  = regexp.MustCompile(`/build/([\w-]+)-[0-9a-f]{16}/out/(.*)`)
)

func packagesIn(lines []results.Line, own results.Target) *packageIndex {
	p := &packageIndex{own: own}
	for at, line := range lines {
		if !line.Stderr {
			continue
		}
		if match := startedPackage.FindStringSubmatch(line.Text); match != nil {
			source := match[3]
			member := strings.HasPrefix(source, "/")
			p.started = append(p.started, mention{packageTarget(match[1], match[2], !member), at, source})
			if member && (p.root == "" || len(source) < len(p.root)) {
				p.root = source
			}
		} else if name, ok := cargotext.NotCompiled(line.Text); ok {
			failure := p.named(name)
			failure.at = at
			p.failures = append(p.failures, failure)
		}
	}
	if p.root == "" || strings.HasPrefix(p.root, workFolder) {
		p.root = workFolder
	}
	return p
}

// named takes the version that cargo started last: had an earlier one failed, it would have started no other.
func (p *packageIndex) named(name string) mention {
	for _, m := range slices.Backward(p.started) {
		if m.Package == name {
			return m
		}
	}
	if name == p.own.Package {
		return mention{Target: p.own}
	}
	return mention{Target: packageTarget(name, "", false)}
}

// failingNear is the package that cargo gives up on next, or else last gave up on.
func (p *packageIndex) failingNear(at int) results.Target {
	if len(p.failures) == 0 {
		member, _ := p.member("")
		return member
	}
	if i := slices.IndexFunc(p.failures, func(m mention) bool { return m.at >= at }); i >= 0 {
		return p.failures[i].Target
	}
	return p.failures[len(p.failures)-1].Target
}

// member is the workspace member with the deepest folder that holds a file.
func (p *packageIndex) member(file string) (target results.Target, found bool) {
	target, depth := p.own, 0
	for _, m := range p.started {
		if !m.Dependency && len(m.source) > depth && strings.HasPrefix(p.root+"/"+file, m.source+"/") {
			target, depth = m.Target, len(m.source)
		}
	}
	return target, depth > 0
}

// owner finds the package for a message at a place in the log, and the path as our own runs give it.
func (p *packageIndex) owner(path string, at int, fatal bool) (results.Target, string) {
	target, file, found := p.holder(path, at)
	failed := slices.ContainsFunc(p.failures, func(m mention) bool { return m.Package == target.Package })
	// An error can point into another package's macro or file. Cargo knows which one did not compile.
	if fatal && len(p.failures) > 0 && (!found || !failed) {
		if blamed := p.failingNear(at); blamed.Version != "" || !found && !target.Dependency {
			return blamed, file
		}
	}
	return target, file
}

func (p *packageIndex) holder(path string, at int) (target results.Target, file string, found bool) {
	if match := registryPath.FindStringSubmatch(path); match != nil {
		// The logs that Export writes start such a path at the crate's folder, which a member's may look like.
		target = packageTarget(match[1], match[2], true)
		if strings.HasPrefix(path, "/") || slices.ContainsFunc(p.started, func(m mention) bool { return m.Target == target }) {
			return target, match[3], true
		}
	}
	if match := checkoutPath.FindStringSubmatch(path); match != nil {
		target = packageTarget(match[1], match[2], true)
		// A repository can hold many packages, so prefer one that failed after this message.
		later := slices.DeleteFunc(slices.Clone(p.failures), func(m mention) bool { return m.at < at })
		for _, m := range slices.Concat(later, p.failures, p.started) {
			if strings.Contains(m.source, "#"+match[2][:7]) {
				return m.Target, match[3], true
			}
		}
		return target, match[3], false
	}
	if match := generatedPath.FindStringSubmatch(path); match != nil {
		return p.named(match[1]).Target, outFolder + match[2], true
	}
	file = strings.TrimPrefix(path, p.root+"/")
	target, found = p.member(file)
	return target, file, found && path != ""
}

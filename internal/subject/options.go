package subject

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"cratequake/internal/fault"
)

// Suffixes spells the options that choose what is built, so that two builds of one source have two names.
func (o Options) Suffixes() string {
	var text string
	if o.ManifestPath != "" {
		text += "[manifest-path=" + o.ManifestPath + "]"
	}
	if len(o.Features) > 0 {
		text += "[features=" + strings.Join(o.Features, ",") + "]"
	}
	if o.AllFeatures {
		text += "[all-features]"
	}
	if o.NoDefaultFeatures {
		text += "[no-default-features]"
	}
	if o.Target != "" {
		text += "[target=" + o.Target + "]"
	}
	return text
}

// cutOptions takes the bracketed options off the end of text.
func cutOptions(text string) (rest string, suffixes []string) {
	for strings.HasSuffix(text, "]") {
		open := strings.LastIndexByte(text, '[')
		if open < 0 {
			break
		}
		suffix := text[open+1 : len(text)-1]
		// A folder's own name may end in brackets.
		if isPath(text) && !strings.Contains(suffix, "=") && !strings.HasSuffix(suffix, "-features") {
			break
		}
		text, suffixes = text[:open], append(suffixes, suffix)
	}
	slices.Reverse(suffixes)
	return text, suffixes
}

func (o *Options) setFromSuffix(suffix string) error {
	name, value, _ := strings.Cut(suffix, "=")
	switch {
	case name == "manifest-path":
		o.ManifestPath = value
	case name == "features":
		o.Features = append(o.Features, value)
	case name == "target":
		o.Target = value
	case suffix == "all-features":
		o.AllFeatures = true
	case suffix == "no-default-features":
		o.NoDefaultFeatures = true
	default:
		return fmt.Errorf("%s is not an option; use manifest-path=, features=, target=, all-features or no-default-features", quote(suffix))
	}
	return nil
}

// normalise gives equal options one spelling, and refuses values that could leave the subject or pass for flags.
func (o *Options) normalise() error {
	if manifest := o.ManifestPath; manifest != "" {
		if !filepath.IsLocal(manifest) || strings.ContainsAny(manifest, `[]\`) || !isPlainText(manifest) {
			return fmt.Errorf("manifest-path %s must lead from the subject's root to a Cargo.toml inside it", quote(manifest))
		}
		if manifest = path.Clean(manifest); path.Base(manifest) != "Cargo.toml" {
			manifest = path.Join(manifest, "Cargo.toml")
		}
		o.ManifestPath = manifest
	}
	var features []string
	for _, group := range o.Features {
		for feature := range strings.FieldsFuncSeq(group, func(r rune) bool { return r == ',' || r == ' ' }) {
			if !featureName.MatchString(feature) {
				return fmt.Errorf("%s is not the name of a feature", quote(feature))
			}
			features = append(features, feature)
		}
	}
	slices.Sort(features)
	o.Features = slices.Compact(features)
	if o.Target != "" && (!isWord(o.Target, "-_.") || o.Target[0] == '-') {
		return fmt.Errorf("%s is not a target such as x86_64-unknown-linux-musl", quote(o.Target))
	}
	return nil
}

var (
	featureName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_+./?-]*$`)
	// go-units alone would take 1e99, NaN and Inf.
	sizeSyntax = regexp.MustCompile(`^(?i)\d{1,18}(\.\d+)? ?([kmgt]i?b?|b)?$`)
)

// ParseSize reads a number of bytes such as 1536m, 20G or 1.5GiB. Every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	const largest = 1 << 60
	trimmed := strings.TrimSpace(text)
	if sizeSyntax.MatchString(trimmed) {
		// Kubernetes writes Gi where go-units wants G or GiB.
		if size, err := units.RAMInBytes(strings.TrimRight(trimmed, "iI")); err == nil && size > 0 && size <= largest {
			return size, nil
		}
	}
	return 0, fault.Input("%s is not a size; write one such as 1536m or 20g", quote(text))
}

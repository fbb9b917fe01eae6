package bot

// This file decides who may give commands, and what a comment may name. The host runs a toolchain's rustc and fetches with the
// operator's credentials, so a comment is trusted with less than a command line.

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/registry"
	"cratequake/internal/subject"
	"cratequake/internal/toolchain"
)

// isAllowed asks about teams each time, so that leaving one takes effect at once.
func (b *bot) isAllowed(ctx context.Context, login string) (bool, error) {
	if slices.ContainsFunc(b.Allow, func(allowed string) bool { return strings.EqualFold(allowed, login) }) {
		return true, nil
	}
	for _, allowed := range b.Allow {
		if org, team, isTeam := strings.Cut(allowed, "/"); isTeam {
			if member, err := b.gitHub.IsMember(ctx, org, team, login); member || err != nil {
				return member, err
			}
		}
	}
	return false, nil
}

var releaseName = regexp.MustCompile(`^(?i)(stable|beta|nightly|1\.\d+(\.\d+)?(-beta(\.\d+)?)?)(-\d{4}-\d\d-\d\d)?$`)

// vetToolchain takes a toolchain, or only suffixes, and returns it as the command line would spell it.
func (b *bot) vetToolchain(ctx context.Context, text string) (string, error) {
	base, _, _ := strings.Cut(text, "+")
	suffixes := text[len(base):]
	if strings.Contains(base, "#") || releaseName.MatchString(base) {
		base = strings.ToLower(base)
	}
	if strings.Contains(base, "/") || strings.HasPrefix(base, ".") {
		return "", fault.Input("a comment cannot name a folder; use a release, a CI build or a toolchain that is linked for the bot")
	}
	whole := base + suffixes
	if base == "" {
		whole = "stable" + suffixes
	}
	spec, err := toolchain.Parse(whole)
	if err != nil {
		return "", err
	}
	if spec.Commit == "" && !releaseName.MatchString(spec.Name) {
		known, err := b.app.Toolchains().List(ctx)
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(known, func(entry toolchain.Entry) bool { return entry.Name == spec.Name }) {
			return "", fault.Input("%q is not a release, such as beta or 1.80.1, and no such toolchain is linked for the bot", spec.Name)
		}
	}
	return base + suffixes, b.vetSuffixes(spec)
}

func (b *bot) vetSuffixes(spec toolchain.Spec) error {
	if strings.HasSuffix(spec.Target, ".json") {
		return fault.Input("a comment cannot name a target's file; use a name such as wasm32-unknown-unknown")
	}
	for _, patch := range spec.Patches {
		if !b.allowsRepository(patch.URL) {
			return fault.Input("the patch for %s must be a repository on GitHub, or under an address that the bot allows", patch.Name)
		}
	}
	// What follows "--" goes to the compiler or to clippy.
	cargoFlags, passedOn, _ := strings.Cut(" "+strings.Join(strings.Fields(spec.CargoFlags), " ")+" ", " -- ")
	if err := vetFlags(cargoFlags, cargoSwitches); err != nil {
		return err
	}
	for _, flags := range []string{spec.RustFlags, spec.RustdocFlags, passedOn} {
		if err := vetFlags(flags, compilerSwitches); err != nil {
			return err
		}
	}
	return nil
}

var (
	cargoSwitches = strings.Fields(`--release --all-features --no-default-features --all-targets --lib --bins --tests --examples
		--benches --keep-going --no-fail-fast --ignore-rust-version --no-deps --document-private-items --edition --edition-idioms
		--broken-code`)
	compilerSwitches = strings.Fields("-O -g --document-private-items --document-hidden-items --generate-link-to-definition")

	// valuedFlag splits a flag that takes a value, which may be the next word.
	valuedFlag = regexp.MustCompile(
		`^(?:(-[ZCADWF])|(--(?:codegen|cfg|check-cfg|allow|deny|warn|forbid|force-warn|cap-lints))(?:=|$))(.*)$`)
	// A value without a slash, a dot or an @ names no file outside the build, and no file of more arguments.
	plainValue = regexp.MustCompile(`^\w[\w,+:=()"-]*$`)

	codegenOptions = strings.Fields(`code-model codegen-units collapse-macro-debuginfo debug-assertions debuginfo dwarf-version
		embed-bitcode force-frame-pointers force-unwind-tables instrument-coverage link-dead-code lto no-prepopulate-passes no-redzone
		no-vectorize-loops no-vectorize-slp opt-level overflow-checks panic prefer-dynamic relocation-model relro-level split-debuginfo
		strip symbol-mangling-version target-cpu target-feature`)
	// A pull request may add any -Z option, so those cannot be listed. These words mark the ones that name a program or a file.
	riskyOption = regexp.MustCompile(
		`link|plugin|backend|tool|wrapper|argfile|llvm-args|profile|config|(^|-)(ld|dir|path|file|exec|run)(-|$)`)
	harmlessOption = regexp.MustCompile(`^(codegen-backend=(llvm|cranelift|gcc)|linker-features=[+-]lld)$`)
)

// vetFlags accepts only flags that are known to run no program and to name no file.
func vetFlags(flags string, switches []string) error {
	for words := strings.Fields(flags); len(words) > 0; words = words[1:] {
		typed := words[0]
		if slices.Contains(switches, typed) {
			continue
		}
		var flag, value string
		if match := valuedFlag.FindStringSubmatch(typed); match != nil {
			flag, value = match[1]+match[2], match[3]
		}
		if typed == flag && len(words) > 1 {
			words = words[1:]
			typed, value = typed+" "+words[0], words[0]
		}
		if !isHarmless(flag, value) {
			return fault.Input("a comment cannot pass %s; use lints, --cfg, and -Z or -C options that name no program or file", typed)
		}
	}
	return nil
}

func isHarmless(flag, value string) bool {
	option, _, _ := strings.Cut(strings.ReplaceAll(value, "_", "-"), "=")
	switch {
	case !plainValue.MatchString(value):
		return false
	case flag == "-C" || flag == "--codegen":
		return slices.Contains(codegenOptions, option)
	case flag == "-Z":
		return harmlessOption.MatchString(value) || !riskyOption.MatchString(option)
	}
	return true
}

func isAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

// vetCrates takes a selection or a list's address.
func (b *bot) vetCrates(ctx context.Context, text string) (string, error) {
	if kind, rest, hasRest := strings.Cut(text, ":"); hasRest {
		text = strings.ToLower(kind) + ":" + rest
	} else {
		text = strings.ToLower(text)
	}
	if isAddress(text) {
		if !b.allowsAddress(text) {
			return "", fault.Input("the bot allows lists only from these addresses: %s", orNone(b.AllowURLs))
		}
		return text, nil
	}
	selection, err := registry.ParseSelection(text)
	if err != nil {
		return "", err
	}
	for _, s := range selection.Subjects {
		if s.Kind != subject.Crate && !b.allowsRepository(s.URL) {
			return "", fault.Input("a comment can list crates, and repositories on GitHub or at an address that the bot allows")
		}
	}
	// The operator's own experiments may have folders for subjects.
	if selection.Kind == registry.Retry {
		_, err = b.queue.job(ctx, selection.Name)
	}
	return text, err
}

func orNone(names []string) string {
	if len(names) == 0 {
		return none
	}
	return strings.Join(names, ", ")
}

func (b *bot) allowsRepository(address string) bool {
	return isUnder(address, "https://github.com/") || b.allowsAddress(address)
}

func (b *bot) allowsAddress(address string) bool {
	return slices.ContainsFunc(b.AllowURLs, func(allowed string) bool { return isUnder(address, allowed) })
}

// isUnder compares whole parts of a path, and refuses what a server could read as a way back up.
func isUnder(address, prefix string) bool {
	asked, askedErr := url.Parse(address)
	allowed, err := url.Parse(prefix)
	if askedErr != nil || err != nil || asked.User != nil {
		return false
	}
	sameServer := asked.Scheme == allowed.Scheme && strings.EqualFold(asked.Host, allowed.Host)
	place := strings.TrimSuffix(asked.Path, "/")
	return sameServer && path.Clean(place) == place && !strings.ContainsAny(place, `\%;`) &&
		strings.HasPrefix(place+"/", strings.TrimSuffix(allowed.Path, "/")+"/")
}

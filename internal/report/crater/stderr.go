package crater

import (
	"regexp"
	"slices"
	"strings"

	"cratequake/internal/buildlog/cargotext"
	"cratequake/results"
)

var unreadableCrate = regexp.MustCompile("failed to parse manifest at `([\\w-]+?)-(\\d+\\.\\d+\\.\\d+[^/`]*)/Cargo\\.toml`")

func parseScriptFailure(b block) (results.Failure, bool) {
	script, ok := cargotext.FailedScript(b.lines[0])
	if !ok {
		return results.Failure{}, false
	}
	target := packageTarget(script.Package, script.Version, !strings.HasPrefix(script.Source, "/"))
	target.Kind = results.BuildScript
	title, text := cargotext.ScriptError(strings.Join(b.lines, "\n"))
	return results.Failure{Reason: results.ReasonBuildScript, Target: target, Title: shortenPaths(title), Text: excerpt(shortenPaths(text))}, true
}

func parseRefusal(b block) results.Failure {
	text := b.text()
	failure := results.Failure{Reason: results.ReasonCargo, Title: excerpt(cargotext.RefusalTitle(text)), Text: excerpt(text)}
	if match := unreadableCrate.FindStringSubmatch(text); match != nil {
		failure.Target = packageTarget(match[1], match[2], true)
	}
	return failure
}

// parseCrash finds a crash that the compiler could not report as a message: a panic, or a signal.
func parseCrash(b block, later []block, packages *packageIndex) (results.Diagnostic, bool) {
	message, crashed := results.Message{Level: results.ICE, Message: cargotext.CrashMessage(b.lines)}, cargotext.IsCrashNotice(b.lines[0])
	if cargotext.IsPanic(b.lines[0]) {
		// A macro can panic too, and only the compiler then asks for a bug report.
		next := slices.IndexFunc(later, func(b block) bool { return b.stderr })
		crashed = slices.ContainsFunc(b.lines, cargotext.IsCrashNotice) || next >= 0 && cargotext.IsCrashNotice(later[next].lines[0])
	} else if _, failed := cargotext.NotCompiled(b.lines[0]); failed {
		message.Message, crashed = cargotext.SignalMessage(b.text())
	}
	if !crashed {
		return results.Diagnostic{}, false
	}
	target := packages.failingNear(b.at)
	message.Message, message.Rendered = excerpt(shortenPaths(message.Message)), excerpt(b.text())
	message.Package, message.Version, message.External = target.Package, target.Version, target.Dependency
	return results.Diagnostic{Message: message, Target: target}, true
}

package report_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"cratequake/internal/report"
	"cratequake/internal/testenv"
	"cratequake/results"
)

func TestSARIFPathsStartAtTheTopOfTheRepository(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Commit(t, top, map[string]string{"tools/cli/Cargo.toml": ""})
	warned := passing(diagnostic(results.Warning, "dead_code", "unused", 3))
	folder := filepath.Join(top, "tools/cli")
	mustContain(t, newRun(t, experiment(), compared(folder, "", passing(), warned)).text(report.SARIF),
		`"uri":"tools/cli/src/lib.rs"`, `"uri":"file://`+top+`/"`)
	inDependency := compared(folder, "", passing(), failingInTime())
	mustContain(t, newRun(t, experiment(), inDependency).text(report.SARIF), `"uri":"tools/cli/Cargo.toml"`)
}

func TestSARIFKeepsToCodeScanningsLimitsAndToItsErrors(t *testing.T) {
	for name, c := range map[string]struct{ warnings, randomWords int }{"many": {25_100, 0}, "large": {1200, 550}} {
		t.Run(name, func(t *testing.T) {
			noisy := compared("noisy", "1.0.0", passing(), passing(diagnostic(results.Warning, "dead_code", "unused", 1)))
			noisy.Result.Added = nil
			for n := range c.warnings {
				var text strings.Builder
				for range c.randomWords {
					text.WriteString(rand.Text())
				}
				warning := diagnostic(results.Warning, "dead_code", "unused", n+1)
				warning.Rendered = fmt.Sprint(n, &text)
				noisy.Result.Added = append(noisy.Result.Added, warning)
			}
			r := newRun(t, experiment(), noisy, compared("zebra", "1.0.0", passing(), failingInTime()))
			text := r.text(report.SARIF)
			var log struct {
				Runs [1]struct{ Results []struct{ Level string } }
			}
			r.check(json.Unmarshal([]byte(text), &log))
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write([]byte(text))
			r.check(packer.Close())
			kept := log.Runs[0].Results
			full := len(kept) == 25_000 || packed.Len() > 8_500_000
			if !full || len(kept) > 25_000 || packed.Len() > 10_000_000 || kept[0].Level != "error" {
				t.Errorf("got %d results in %d bytes, and first a %s", len(kept), packed.Len(), kept[0].Level)
			}
			if note := fmt.Sprint(`"`, c.warnings+1-len(kept), " more results are left out"); !strings.Contains(text, note) {
				t.Errorf("%s is missing", note)
			}
		})
	}
}

package report_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"testing"
	"time"

	"cratequake/internal/report"
	"cratequake/results"
)

const regressionEvery = 200

func largeRunSubject(i int) string {
	sum := sha256.Sum256(fmt.Append(nil, i))
	if i%5 == 0 {
		return fmt.Sprintf("crate-%x", sum[:6])
	}
	return fmt.Sprintf("user-%x/project-%x", sum[:3], sum[3:8])
}

// largeRunRecord makes 0.5% regressed, 2% changed, 10% failing and 2% broken. The first three have logs of 200 lines a side.
func largeRunRecord(i int) results.Record {
	sum := sha256.Sum256(fmt.Append(nil, "revision", i))
	name, revision := largeRunSubject(i), fmt.Sprintf("%x", sum[:20])
	if !strings.Contains(name, "/") {
		revision = fmt.Sprintf("0.%d.%d", sum[0], sum[1])
	}
	start, end := passing(), passing()
	switch {
	case i%(5*regressionEvery) == regressionEvery:
		end = failing(library, diagnostic(results.Error, fmt.Sprintf("E%04d", i/1000%500), "mismatched types", 1))
	case i%regressionEvery == 0:
		end = failingInTime()
	case i%50 == 1:
		end = passing(diagnostic(results.Warning, fmt.Sprintf("lint_%d", sum[2]%40), "never used", 3))
	case i%10 == 2:
		start, end = failingInTime(), failingInTime()
	case i%50 == 3:
		return unbuilt(name, results.Broken, results.ReasonSource, "the repository does not exist")
	}
	record := compared(name, revision, start, end)
	record.Result.Start.Seconds, record.Result.End.Seconds = float64(sum[3])/7, float64(sum[4])/7
	// Logs that a report has no room for would only slow the filling.
	if v := record.Result.Verdict; v == results.Unchanged || v == results.Failing && i > 100_000 {
		record.Stages = nil
		return record
	}
	var progress []results.Line
	for n := range 200 {
		progress = append(progress, results.Line{Stderr: true, Text: fmt.Sprintf("    Checking dependency-%x v0.%d.%d", n*int(sum[n%32]), n, sum[n%31])})
	}
	for side := 1; side <= 2; side++ {
		record.Stages[side].Output = append(progress[:200:200], record.Stages[side].Output...)
	}
	return record
}

func largeRun(tb testing.TB, subjects int) run {
	tb.Helper()
	r := listedRun(tb, experiment(), subjects, largeRunSubject)
	var batch []results.Record
	for i := range subjects {
		record := largeRunRecord(i)
		record.Entry = int64(i + 1)
		if batch = append(batch, record); len(batch) == 5000 || i == subjects-1 {
			r.check(r.store.Save(tb.Context(), batch...))
			batch = nil
		}
	}
	return r
}

// firstScreenBytes is the size of the entry page and all that it names.
func firstScreenBytes(r run, entry string) int {
	page, err := os.ReadFile(entry)
	r.check(err)
	size := len(page)
	for _, name := range regexp.MustCompile(`[a-z]+-[0-9a-f]{20}\.\w+`).FindAllString(string(page), -1) {
		info, err := os.Stat(filepath.Join(filepath.Dir(entry), "cratequake-data", name))
		r.check(err)
		size += int(info.Size())
	}
	return size
}

func TestFirstScreenStaysSmallWithHugeMessages(t *testing.T) {
	var records []results.Record
	for i := range 20 {
		var noise strings.Builder
		for n := range 2000 {
			fmt.Fprintf(&noise, "%x\n", sha256.Sum256(fmt.Append(nil, i, "/", n)))
		}
		lint := diagnostic(results.Warning, noise.String(), "odd", 1)
		records = append(records,
			compared(fmt.Sprint("a", i), "1.0.0", passing(), failing(library, diagnostic(results.Error, fmt.Sprintf("E%04d", i), noise.String(), 1))),
			compared(fmt.Sprint("b", i), "1.0.0", passing(), passing(lint)))
	}
	r := newRun(t, experiment(), records...)
	if size := firstScreenBytes(r, r.write(report.HTML, t.TempDir())); size > 150_000 {
		t.Errorf("the first screen needs %d bytes", size)
	}
}

// watchMemory samples what the Go runtime holds until the returned function is called, which gives the peak.
func watchMemory() (stop func() uint64) {
	debug.FreeOSMemory()
	peak := make(chan uint64)
	go func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for most := uint64(0); ; {
			metrics.Read(samples)
			most = max(most, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case peak <- most:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() uint64 { return <-peak }
}

func cpuSeconds(r run) float64 {
	var usage syscall.Rusage
	r.check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// Run it with -benchtime=1x. Filling the larger database takes minutes, which are not counted.
func BenchmarkHTML(b *testing.B) {
	for _, subjects := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("subjects=", subjects), func(b *testing.B) {
			r, entry := largeRun(b, subjects), ""
			peakMemory, cpuBefore := watchMemory(), cpuSeconds(r)
			for b.Loop() {
				entry = r.write(report.HTML, b.TempDir())
			}
			b.ReportMetric((cpuSeconds(r)-cpuBefore)/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peakMemory())/(1<<20), "peak-MiB")
			b.ReportMetric(float64(firstScreenBytes(r, entry))/1000, "first-screen-kB")
			var files, bytes float64
			r.check(filepath.Walk(filepath.Dir(entry), func(_ string, info fs.FileInfo, err error) error {
				if err == nil && !info.IsDir() {
					files, bytes = files+1, bytes+float64(info.Size())
				}
				return err
			}))
			b.ReportMetric(files, "files")
			b.ReportMetric(bytes/1e6, "total-MB")
		})
	}
}

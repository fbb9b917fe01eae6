package fleet

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fleet/coordinator"
	"cratequake/internal/fleet/submitter"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/results"
)

var (
	benchSubjects = flag.Int("subjects", 200_000, "subjects in BenchmarkFleet")
	benchWorkers  = flag.Int("workers", 200, "workers in BenchmarkFleet")
)

// With this variable naming a home, the test binary is a coordinator, whose memory can then be measured alone.
const asCoordinator = "CRATEQUAKE_TEST_AS_COORDINATOR"

func TestMain(m *testing.M) {
	if root := os.Getenv(asCoordinator); root != "" {
		ctx, dirs := context.Background(), home.At(root)
		store, err := results.Open(ctx, dirs.Database())
		if err == nil {
			err = coordinator.Serve(ctx, dirs, store, coordinator.Options{
				Listen: "127.0.0.1:0", Log: slog.Default(), Ready: func(at coordinator.Addresses) { fmt.Println(at.Fleet) },
			})
		}
		panic(err)
	}
	os.Exit(m.Run())
}

// simulatedRecord has the stages of a small crate: 40 dependencies in its lockfile and in each side's log.
func simulatedRecord() results.Record {
	var log []results.Line
	var lockfile strings.Builder
	for i := range 40 {
		log = append(log, results.Line{Stderr: true, Text: fmt.Sprintf("    Checking dependency-%d v1.%[1]d.0", i)})
		fmt.Fprintf(&lockfile, "[[package]]\nname = \"dependency-%d\"\nversion = \"1.%[1]d.0\"\n\n", i)
	}
	return results.Record{Result: results.Unbuilt(results.Unchanged, "", ""), Lockfile: []byte(lockfile.String()), Stages: []results.Stage{
		{Name: "source"}, {Name: "prepare"}, {Name: "fetch"},
		{Side: results.StartSide, Name: "check", Output: log}, {Side: results.EndSide, Name: "check", Output: log},
	}}
}

// BenchmarkFleet times a run from its submission until the submitter has the last result. Builds take no time,
// and one subject in 200 regresses for one of 50 causes. Each worker has its own credentials and connection.
func BenchmarkFleet(b *testing.B) {
	r := newHome(b)
	for i := range *benchWorkers {
		name := fmt.Sprint("w", i)
		must(b, wire.RosterOf(r.dirs).Add(name, wire.Worker, r.credentials(name)))
	}
	process := exec.Command(os.Args[0])
	process.Env, process.Stderr = append(os.Environ(), asCoordinator+"="+r.dirs.Data), os.Stderr
	stdout, err := process.StdoutPipe()
	must(b, err)
	must(b, process.Start())
	address, err := bufio.NewReader(stdout).ReadString('\n')
	must(b, err)
	r.at.Fleet = strings.TrimSpace(address)

	usual := simulatedRecord()
	for i := range *benchWorkers {
		r.worker(fmt.Sprint("w", i), 1, func(_ context.Context, _ *wire.Link, given *wire.Assignment) results.Record {
			record, luck := usual, crc32.ChecksumIEEE([]byte(given.Item.Subject))
			if given.First != nil {
				return repeated(given)
			} else if luck%200 == 0 {
				record.Result = regression(fmt.Sprint(luck/200%50), results.ReasonCompiler, true).Result
			}
			return record
		})
	}
	defer func() { _ = process.Process.Kill() }()
	link, done := r.submitter(), 0
	for b.Loop() {
		b.StopTimer()
		s := r.create(fmt.Sprint("run-", done), *benchSubjects)
		b.StartTimer()
		must(b, submitter.Work(b.Context(), link, s, func(results.Result) { done++ }))
	}
	if done != b.N**benchSubjects {
		b.Fatalf("%d results", done)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid))
	must(b, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)[1]), 64)
	must(b, err)
	must(b, process.Process.Kill())
	_ = process.Wait()
	busy := process.ProcessState.UserTime() + process.ProcessState.SystemTime()
	b.ReportMetric(float64(done)/b.Elapsed().Seconds(), "results/s")
	b.ReportMetric(peak/1024, "coordinator-MiB")
	b.ReportMetric(float64(busy)/float64(time.Millisecond)/float64(done), "coordinator-cpu-ms/result")
}

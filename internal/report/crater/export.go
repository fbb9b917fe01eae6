package crater

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"cratequake/internal/files/atomicfile"
	reportdigest "cratequake/internal/report/digest"
	"cratequake/internal/subject"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

var sides = [2]string{results.StartSide, results.EndSide}

// Export writes an experiment to dir as crater's report would have it: results.json, config.json, the retry list,
// a log for each run that has one, and the log archives. Subjects that have no result yet are "unknown".
func Export(ctx context.Context, store *results.Store, experiment, dir string) error {
	description, err := store.Experiment(ctx, experiment)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	e := &exporter{store: store, experiment: description, root: root, config: configOf(description), used: tally{}}
	e.archives = map[string]*tar.Writer{}
	e.mode, _ = modeNamed(description.Mode)
	for i, toolchain := range e.config.Toolchains {
		e.folders[i] = fileName(toolchain.String())
	}
	// Crater never has one toolchain on both sides.
	if e.folders[0] == e.folders[1] {
		e.folders[1] += "~end"
	}
	if err := e.write(ctx); err != nil {
		e.discard()
		return fmt.Errorf("write the crater report to %s: %w", dir, err)
	}
	return nil
}

type exporter struct {
	store      *results.Store
	experiment results.Experiment
	config     config
	mode       mode
	root       *os.Root
	folders    [2]string
	used       tally
	drafts     []*draft
	archives   map[string]*tar.Writer
	packers    []io.Closer // of the archives, in the order in which they are closed
	finished   time.Time
}

func (e *exporter) write(ctx context.Context) error {
	list, listErr := e.draft(resultsFile)
	retry, retryErr := e.draft(retryFile)
	settings, settingsErr := e.draft(configFile)
	_, allErr := e.archive(allLogs)
	if err := cmp.Or(listErr, retryErr, settingsErr, allErr); err != nil {
		return err
	}
	// A bufio.Writer keeps its first error for Flush.
	_, _ = fmt.Fprint(list, `{"crates":[`)
	separator := "\n"
	for entry, err := range e.store.Entries(ctx, e.experiment.Name) {
		if err != nil {
			return err
		}
		crate, err := e.writeCrate(ctx, entry)
		if err != nil {
			return err
		}
		text, err := json.Marshal(crate)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(list, "%s%s", separator, redact.JSON(text))
		separator = ",\n"
		name := crate.Krate.spelled().retry
		if name != "" && (crate.Verdict == regressed || crate.Verdict == spuriousRegressed || crate.Verdict == prepareFail) {
			_, _ = fmt.Fprintln(retry, name)
		}
	}
	_, _ = fmt.Fprint(list, "\n]}\n")
	if e.config.Status == "completed" {
		e.config.CompletedAt = new(cmp.Or(e.finished, e.config.CreatedAt))
	}
	text, err := json.Marshal(e.config)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(settings, "%s\n", redact.JSON(text))
	return e.commit()
}

func (e *exporter) writeCrate(ctx context.Context, entry results.Entry) (crateResult, error) {
	var s subject.Subject
	if err := json.Unmarshal(entry.Spec, &s); err != nil || s.Kind == "" {
		if s, err = subject.Parse(entry.Subject, "/"); err != nil {
			return crateResult{}, err
		}
	}
	k := krateOf(s, entry.Revision)
	spelled := k.spelled()
	crate := crateResult{Name: spelled.name, URL: spelled.url, Krate: k, Verdict: unknown}
	record, err := e.store.Record(ctx, e.experiment.Name, entry.Subject)
	if errors.Is(err, results.ErrNotFound) {
		e.config.Status = "running"
		return crate, nil
	} else if err != nil {
		return crate, err
	}
	for _, stage := range record.Stages {
		if stage.Ended.After(e.finished) {
			e.finished = stage.Ended
		}
	}
	var runs [2]string
	built := e.mode
	// Crater builds such a crate as in its build-only mode.
	if built.ours == "test" && s.Options.SkipTests {
		built, _ = modeNamed("build")
	}
	crate.Verdict, runs = translate(record, built)
	folder, id := e.used.unique(spelled.kind+"/"+fileName(spelled.folder)), e.used.unique("id:" + spelled.id)[len("id:"):]
	for i, result := range runs {
		if result == "" {
			continue
		}
		place := e.folders[i] + "/" + folder
		crate.Runs[i] = &run{Result: result, Log: escape(place, unsafeInURL)}
		log := e.log(record, spelled.name, i)
		// An import has only the logs that it was given.
		if len(log) == 0 {
			continue
		}
		if err := e.writeLog(log, place, crate.Verdict, id+"/"+e.folders[i]+".txt"); err != nil {
			return crate, err
		}
	}
	return crate, nil
}

func (e *exporter) writeLog(log []byte, folder, verdict, member string) error {
	// A full disk must not empty the log of an earlier report.
	if err := atomicfile.WriteIn(e.root, folder+"/"+logFile, atomicfile.Public, atomicfile.Bytes(log)); err != nil {
		return err
	}
	for _, name := range []string{allLogs, verdict} {
		if err := e.addToArchive(name, verdict+"/"+member, log); err != nil {
			return err
		}
	}
	return nil
}

// log gives one side's stages with crater's line prefixes.
func (e *exporter) log(record results.Record, crate string, side int) []byte {
	var log bytes.Buffer
	note := func(level, text string) { fmt.Fprintf(&log, "[%s] %s\n", level, redact.Line(redact.Secrets(text))) }
	if !e.experiment.Imported {
		note("INFO", fmt.Sprintf("%s %s against %s for %s", e.mode.verb, crate, e.config.Toolchains[side], e.experiment.Name))
	}
	for _, stage := range record.Stages {
		// Whoever reads crater's log takes each error in it for the result's.
		if stage.Side != "" && stage.Side != sides[side] || (reportdigest.Stage{Name: stage.Name}).BuildsOtherwise() {
			continue
		}
		if !e.experiment.Imported {
			note("INFO", "running `"+stage.Name+"`")
		}
		for _, line := range stage.Output {
			switch {
			case line.Stderr:
				log.WriteString(stderrPrefix)
			case !e.experiment.Imported || !isCraterLine(line.Text):
				log.WriteString(stdoutPrefix)
			}
			log.WriteString(redact.Terminal(line.Text))
			log.WriteByte('\n')
		}
		if stage.Message != "" && stage.Failed && !e.experiment.Imported {
			note("ERROR", stage.Message)
		}
	}
	if record.Result.Detail != "" && !e.experiment.Imported {
		note("ERROR", record.Result.Detail)
	}
	return log.Bytes()
}

// draft is a file that takes its name only when the whole report has been written.
type draft struct {
	*bufio.Writer
	file *os.File
	name string
}

const draftEnding = ".partial"

func (e *exporter) draft(name string) (*draft, error) {
	if err := e.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	file, err := e.root.Create(name + draftEnding)
	if err != nil {
		return nil, err
	}
	d := &draft{bufio.NewWriter(file), file, name}
	e.drafts = append(e.drafts, d)
	return d, nil
}

// commit names results.json last, so that it never points to what is not there.
func (e *exporter) commit() error {
	for _, packer := range e.packers {
		if err := packer.Close(); err != nil {
			return err
		}
	}
	for _, d := range e.drafts {
		if err := errors.Join(d.Flush(), d.file.Close()); err != nil {
			return err
		}
	}
	for _, verdict := range verdicts {
		// An earlier report in this folder may have had verdicts that this one lacks.
		if err := e.root.Remove(archiveName(verdict)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, d := range slices.Backward(e.drafts) {
		if err := e.root.Rename(d.name+draftEnding, d.name); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) discard() {
	for _, d := range e.drafts {
		_ = d.file.Close()
		_ = e.root.Remove(d.name + draftEnding)
	}
}

package crater

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
	"cratequake/results"
)

// ImportOptions are the parts of an import that can be left out.
type ImportOptions struct {
	// Logs are archives (.tar.zst, .tar.gz, .tar) or folders: a report, or an unpacked archive.
	Logs []string
	// Warn gets one-line remarks for the user.
	Warn func(string)
	// ScratchDir holds the archives' logs, still compressed, while the import runs. The default is the system's.
	ScratchDir string
}

// Import stores a run that crater made as a new experiment. After an error the store is as it was.
func Import(ctx context.Context, store *results.Store, name, resultsJSON string, o ImportOptions) error {
	if _, err := store.Experiment(ctx, name); err == nil {
		return nameTaken(name)
	} else if !errors.Is(err, results.ErrNotFound) {
		return err
	}
	if info, err := os.Stat(resultsJSON); err == nil && !info.Mode().IsRegular() {
		return fault.Input("%s is not a file; name the results.json of crater's report", resultsJSON)
	}
	file, err := os.Open(resultsJSON)
	if err != nil {
		return fault.Input("%w; name the results.json of crater's report", err)
	}
	defer func() { _ = file.Close() }()
	im := &importer{store: store, list: crateList{file}, options: o}
	if im.logs, err = openLogs(ctx, o.Logs, o.ScratchDir); err != nil {
		return err
	}
	defer im.logs.close()
	if err := im.describe(ctx, name); err != nil {
		return err
	}
	if err := store.Create(ctx, im.experiment, im.entries()); errors.Is(err, results.ErrExists) {
		return nameTaken(name)
	} else if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if err := im.saveResults(ctx); err != nil {
		return errors.Join(cmp.Or(ctx.Err(), err), store.Delete(context.WithoutCancel(ctx), name))
	}
	return nil
}

func nameTaken(name string) error {
	return fault.Input("experiment %q %w; choose another name, or run `cratequake delete %[1]s`", name, results.ErrExists)
}

type importer struct {
	store      *results.Store
	list       crateList
	logs       *logFinder
	options    ImportOptions
	experiment results.Experiment
	mode       mode
	// toolchains are unmasked, as the names of the logs have them.
	toolchains [2]string
}

func (im *importer) warn(format string, args ...any) {
	if im.options.Warn != nil {
		im.options.Warn(plain(fmt.Sprintf(format, args...)))
	}
}

// plain makes a stranger's text fit for one line of a terminal or a table.
func plain(text string) string { return redact.Line(redact.Secrets(text)) }

// describe finds the toolchains and the mode: in config.json, else in the logs' addresses and first lines.
func (im *importer) describe(ctx context.Context, name string) error {
	c := im.readConfig()
	im.toolchains = [2]string{c.Toolchains[0].String(), c.Toolchains[1].String()}
	var knowMode bool
	im.mode, knowMode = modeNamed(c.Mode)
	for item, err := range im.list.all() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for i, r := range item.Runs {
			if r != nil && im.toolchains[i] == "" {
				im.toolchains[i] = toolchainIn(r.Log, item.Krate)
			}
			if !knowMode {
				im.mode, knowMode = im.modeShownBy(item.crateResult, i)
			}
		}
		if knowMode && !slices.Contains(im.toolchains[:], "") {
			break
		}
	}
	im.experiment = results.Experiment{
		Name: name, Created: time.Now().UTC(), Imported: true,
		Start: results.Toolchain{Name: cmp.Or(plain(im.toolchains[0]), unknown)},
		End:   results.Toolchain{Name: cmp.Or(plain(im.toolchains[1]), unknown)},
		Mode:  im.mode.ours, CapLints: cmp.Or(plain(c.CapLints), "forbid"), Image: "crater", PullRequest: c.pullRequest(),
	}
	return nil
}

func (im *importer) readConfig() config {
	path := filepath.Join(filepath.Dir(im.list.file.Name()), configFile)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config{}
	}
	var c config
	if err == nil {
		err = json.NewDecoder(io.LimitReader(file, largestEntry)).Decode(&c)
		_ = file.Close()
	}
	if err != nil {
		im.warn("%s is not crater's (%v), so the toolchains are taken from the logs' addresses", path, err)
		return config{}
	}
	return c
}

func (im *importer) modeShownBy(crate crateResult, side int) (mode, bool) {
	switch crate.Runs[side].outcome() {
	case testFail:
		return modeNamed("test")
	case testSkipped:
		// Test mode gives this too, for the few crates whose tests crater skips, so only a log can settle it.
		if im.mode.ours == "check" {
			im.mode, _ = modeNamed("build")
		}
	}
	// A log that cannot be read is reported when its crate is stored.
	if log, _ := im.logs.find(crate, crate.Runs[side], im.toolchains[side]); log != nil {
		for _, line := range log.lines[:min(len(log.lines), 50)] {
			verb, rest, _ := strings.Cut(strings.TrimPrefix(line.Text, "[INFO] "), " ")
			if m, found := modeNamed(verb); found && strings.Contains(rest, " against ") {
				return m, true
			}
		}
	}
	return im.mode, false
}

func (im *importer) entries() iter.Seq2[results.Entry, error] {
	const mostWarnings = 5
	return func(yield func(results.Entry, error) bool) {
		var usable, unusable int
		for item, err := range im.list.all() {
			if err != nil {
				yield(results.Entry{}, err)
				return
			}
			if item.unusable != nil {
				if unusable++; unusable <= mostWarnings {
					im.warn("left out %.100q (%.30s): %v", item.Name, item.Verdict, item.unusable)
				}
				continue
			}
			usable++
			spec, err := json.Marshal(item.subject)
			if !yield(results.Entry{Subject: item.subject.String(), Spec: spec, Revision: item.revision()}, err) {
				return
			}
		}
		if usable == 0 {
			yield(results.Entry{}, fault.Input("%s lists no crate that can be used; name the results.json of a finished crater run", im.list.file.Name()))
		} else if unusable > mostWarnings {
			im.warn("left out %d crates in all", unusable)
		}
	}
}

// saveResults walks the stored entries and results.json side by side: they have the same order.
func (im *importer) saveResults(ctx context.Context) error {
	const batchRecords, batchBytes = 2000, 16 << 20
	nextEntry, stop := iter.Pull2(im.store.Entries(ctx, im.experiment.Name))
	defer stop()
	var batch []results.Record
	var size, differing, withoutLog int
	for item, err := range im.list.all() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if item.unusable != nil {
			continue
		}
		entry, err, _ := nextEntry()
		if err != nil || entry.Subject != item.subject.String() {
			return cmp.Or(err, fmt.Errorf("%s changed during the import; try again", im.list.file.Name()))
		}
		record, logBytes, err := im.record(entry, item)
		if err != nil {
			return err
		}
		if verdict := record.Result.Verdict; verdict == results.Regressed || verdict == results.Fixed {
			if differing++; len(record.Stages) == 0 {
				withoutLog++
			}
		}
		batch, size = append(batch, record), size+logBytes
		if len(batch) == batchRecords || size > batchBytes {
			if err := im.store.Save(ctx, batch...); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	if withoutLog > 0 {
		im.warn("%d of %d regressed or fixed crates have no log, so only crater's reasons group them; --logs takes %s and %s",
			withoutLog, differing, archiveName(regressed), archiveName(fixed))
	}
	return im.store.Save(ctx, batch...)
}

func (im *importer) record(entry results.Entry, item listed) (record results.Record, logBytes int, err error) {
	var logs [2]*buildLog
	for i, r := range item.Runs {
		if logs[i], err = im.logs.find(item.crateResult, r, im.toolchains[i]); err != nil {
			return record, 0, err
		}
		if logs[i] != nil {
			record.Stages = append(record.Stages, logs[i].stage(sides[i], r, im.mode, im.experiment.Created))
			logBytes += logs[i].size
		}
	}
	record.Entry, record.Result = entry.ID, judge(item, logs)
	record.Result.Subject, record.Result.Revision = entry.Subject, entry.Revision
	return record, logBytes, nil
}

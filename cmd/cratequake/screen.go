package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"cratequake/internal/text/redact"
)

// screen is the terminal. All text goes through it, so that none from strangers can control the terminal
// and none tears a progress bar.
type screen struct {
	stdout, stderr *os.File
	interactive    bool

	mutex     sync.Mutex
	bars      *mpb.Progress
	downloads map[string]*mpb.Bar
	running   []*mpb.Bar
}

func newScreen(stdout, stderr *os.File) *screen {
	return &screen{stdout: stdout, stderr: stderr, interactive: isTerminal(stderr) && os.Getenv("TERM") != "dumb", downloads: map[string]*mpb.Bar{}}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (s *screen) remark(line string) { s.write(line+"\n", true) }

func (s *screen) write(text string, toStderr bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	file := s.stdout
	if toStderr {
		file = s.stderr
	}
	var out io.Writer = file
	if s.bars != nil && isTerminal(file) {
		out = s.bars
	}
	_, _ = io.WriteString(out, redact.Terminal(text))
}

func (s *screen) addBar(total int64, options ...mpb.BarOption) *mpb.Bar {
	if s.bars == nil {
		s.bars = mpb.New(mpb.WithOutput(s.stderr), mpb.WithWidth(24))
	}
	bar := s.bars.AddBar(total, append(options, mpb.BarRemoveOnComplete())...)
	s.running = append(s.running, bar)
	return bar
}

// bar shows progress on a terminal, with the text that status gives. It is nil elsewhere.
func (s *screen) bar(total int64, status func() string) *mpb.Bar {
	if !s.interactive {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.addBar(total, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return status() })))
}

// download follows one archive: with a bar on a terminal, and one line elsewhere.
func (s *screen) download(name string, done, total int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	bar, known := s.downloads[name]
	switch {
	case !known && s.interactive:
		bar = s.addBar(0, mpb.AppendDecorators(decor.CountersKibiByte("% .0f of % .0f "), decor.Name(redact.Line(name))))
	case !known:
		_, _ = fmt.Fprintln(s.stderr, "cratequake: downloading", redact.Line(name))
	}
	if s.downloads[name] = bar; bar != nil {
		bar.SetCurrent(done)
		bar.SetTotal(max(total, done), done == total)
	}
}

func (s *screen) endBars() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.bars == nil {
		return
	}
	for _, bar := range s.running {
		bar.Abort(true)
	}
	s.bars.Wait()
	s.bars, s.running = nil, nil
	clear(s.downloads)
}

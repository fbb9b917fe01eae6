package launch

import (
	"io"
	"os"

	"golang.org/x/term"
)

// streams are the launcher's files that the command reads and writes.
type streams struct {
	plans []stream
	// inputs and outputs go with the plans.
	inputs, outputs []*os.File
	// interactive means that the command has the terminal to itself, keys and all.
	interactive bool
}

// newStreams keeps standard output and error apart, unless they are one file, in which the order of lines matters.
// Standard input is left alone unless the command reads it, for it may belong to a script's loop.
func newStreams(command Command) *streams {
	s := &streams{interactive: command.ReadsKeys && sizeOf(os.Stdin) != nil && sizeOf(os.Stdout) != nil}
	out := stream{Descriptors: []int{1}, Output: true, Size: sizeOf(os.Stdout)}
	if isSameFile(os.Stdout, os.Stderr) {
		out.Descriptors = append(out.Descriptors, 2)
	} else {
		s.add(stream{Descriptors: []int{2}, Output: true, Size: sizeOf(os.Stderr)}, nil, os.Stderr)
	}
	switch {
	case s.interactive:
		out.Descriptors, out.Input = append(out.Descriptors, 0), true
	case command.ReadsKeys || command.ReadsStdin:
		s.add(stream{Descriptors: []int{0}, Input: true}, os.Stdin, nil)
	}
	s.add(out, os.Stdin, os.Stdout)
	return s
}

func (s *streams) add(plan stream, input, output *os.File) {
	s.plans, s.inputs, s.outputs = append(s.plans, plan), append(s.inputs, input), append(s.outputs, output)
}

func (s *streams) serve(index int, c *channel) {
	plan := s.plans[index]
	if !plan.Output {
		_, _ = io.Copy(c, s.inputs[index])
		return
	}
	if plan.Input {
		go func() { _, _ = io.Copy(c, s.inputs[index]) }()
	}
	// A file that takes no more, as on a full disk, must not stall the command.
	_, _ = io.Copy(s.outputs[index], c)
	_, _ = io.Copy(io.Discard, c)
}

func isSameFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// sizeOf is nil for what is no terminal.
func sizeOf(file *os.File) *size {
	columns, rows, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return nil
	}
	return &size{uint16(rows), uint16(columns)}
}

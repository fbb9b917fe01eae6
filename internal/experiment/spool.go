package experiment

import (
	"bufio"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/subject"
	"cratequake/results"
)

// Listed is a subject on its way into an experiment.
type Listed struct {
	Subject subject.Subject
	// Revision, if set, pins it already.
	Revision string
}

// Spool holds a list without its duplicates, on disk. A list is read to its end before anything is stored or
// started, and neither memory nor the database's lock should have to wait for a slow one.
type Spool struct {
	Count int

	file *os.File
	// digest is the same for the same subjects in any order.
	digest  [sha256.Size]byte
	targets []string
	// withCredentials maps the names of subjects to their URLs as typed. Those are never stored.
	withCredentials map[string]string
}

// mostComplaints is how many bad lines are named before the rest are only counted.
const mostComplaints = 20

// NewSpool reads all of a list. Its error names the lines that could not be read.
func NewSpool(list iter.Seq2[Listed, error]) (*Spool, error) {
	file, err := fileio.Nameless("")
	if err != nil {
		return nil, err
	}
	s := &Spool{file: file, withCredentials: map[string]string{}}
	if err := s.fill(list); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Spool) fill(list iter.Seq2[Listed, error]) error {
	buffer := bufio.NewWriter(s.file)
	seen := map[[16]byte]struct{}{}
	var complaints []error
	bad := 0
	for listed, err := range list {
		if err != nil {
			if bad++; bad <= mostComplaints {
				complaints = append(complaints, err)
			}
			continue
		}
		key := sha256.Sum256([]byte(listed.Subject.Key()))
		if _, repeated := seen[[16]byte(key[:])]; repeated {
			continue
		}
		seen[[16]byte(key[:])] = struct{}{}
		if err := s.add(buffer, listed, key); err != nil {
			return err
		}
	}
	if bad > mostComplaints {
		complaints = append(complaints, fmt.Errorf("%d more lines cannot be read", bad-mostComplaints))
	}
	if bad == 0 && s.Count == 0 {
		return fault.Input("there are no subjects; name at least one repository, crate or folder")
	}
	return errors.Join(append(complaints, buffer.Flush())...)
}

func (s *Spool) add(buffer *bufio.Writer, listed Listed, key [sha256.Size]byte) error {
	s.Count++
	name, options := listed.Subject.String(), listed.Subject.Options
	if plain := listed.Subject.WithoutCredentials(); plain.URL != listed.Subject.URL {
		s.withCredentials[name] = listed.Subject.URL
		listed.Subject = plain
	}
	if options.Target != "" && !slices.Contains(s.targets, options.Target) {
		s.targets = append(s.targets, options.Target)
	}
	// The key leaves out limits and skips, and they too make another list.
	key = sha256.Sum256(fmt.Append(key[:], options.Memory, options.Disk, options.CPUs, options.Timeout, options.Skip, options.SkipTests))
	subtle.XORBytes(s.digest[:], s.digest[:], key[:])
	spec, err := json.Marshal(listed.Subject)
	if err == nil {
		_, err = fmt.Fprintf(buffer, "%s\x00%s\x00%s\n", name, listed.Revision, spec)
	}
	return err
}

// Entries yields the subjects in the list's order.
func (s *Spool) Entries() iter.Seq2[results.Entry, error] {
	return func(yield func(results.Entry, error) bool) {
		lines := bufio.NewReader(io.NewSectionReader(s.file, 0, 1<<62))
		for range s.Count {
			line, err := lines.ReadString('\n')
			name, rest, _ := strings.Cut(line, "\x00")
			revision, spec, _ := strings.Cut(rest, "\x00")
			if !yield(results.Entry{Subject: name, Revision: revision, Spec: json.RawMessage(strings.TrimSpace(spec))}, err) || err != nil {
				return
			}
		}
	}
}

// Close frees the disk space.
func (s *Spool) Close() error { return s.file.Close() }

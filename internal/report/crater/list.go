package crater

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"

	"cratequake/internal/fault"
	"cratequake/internal/files/compress"
	"cratequake/internal/subject"
	"cratequake/internal/text/decode"
	"cratequake/internal/text/redact"
)

// The longest real entries, with dozens of failed dependencies, have a few kilobytes.
const largestEntry = 8 << 20

// listed is an element of results.json with what it means to us.
type listed struct {
	crateResult
	subject subject.Subject
	// unusable says why the element is left out.
	unusable error
}

func (l listed) revision() string { return l.subject.Version + l.Krate.sha() }

// crateList is results.json, which is too large to hold and is read once for each pass.
type crateList struct{ file *os.File }

func (l crateList) all() iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		seen := tally{}
		err := l.decode(func(crate crateResult) bool { return yield(identify(crate, seen), nil) })
		if err != nil {
			yield(listed{}, fault.Input("%s is not crater's results.json (%s); download it from the top folder of the report",
				l.file.Name(), redact.Line(err.Error())))
		}
	}
}

func identify(crate crateResult, seen tally) listed {
	item := listed{crateResult: crate}
	if item.subject, item.unusable = crate.Krate.subject(); item.unusable != nil {
		return item
	}
	if seen.add("id:"+crate.Krate.spelled().id) > 1 {
		item.unusable = errors.New("it is listed twice")
	} else if seen.add(item.subject.String()) > 1 {
		// A second commit of one repository needs a name of its own.
		if item.subject.Ref = crate.Krate.sha(); seen.add(item.subject.String()) > 1 {
			item.unusable = errors.New("it is listed twice")
		}
	}
	return item
}

func (l crateList) decode(yield func(crateResult) bool) error {
	plain, err := compress.Unpacked(io.NewSectionReader(l.file, 0, math.MaxInt64))
	if err != nil {
		return err
	}
	defer func() { _ = plain.Close() }()
	limited := &io.LimitedReader{R: decode.Reader(plain), N: largestEntry}
	decoder := json.NewDecoder(limited)
	err = decodeCrates(decoder, func(crate crateResult) bool {
		limited.N = largestEntry
		return yield(crate)
	})
	switch {
	case err != nil && limited.N == 0:
		return fmt.Errorf("an entry is larger than %d MiB", largestEntry>>20)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends too early")
	}
	return err
}

func decodeCrates(decoder *json.Decoder, yield func(crateResult) bool) error {
	missing := errors.New(`it has no list named "crates"`)
	expect := func(want json.Delim) error {
		token, err := decoder.Token()
		if err == nil && token != want {
			return missing
		}
		return err
	}
	if err := expect('{'); err != nil {
		return err
	}
	result := missing
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		if key != "crates" {
			if err := decoder.Decode(new(json.RawMessage)); err != nil {
				return err
			}
			continue
		}
		if err := expect('['); err != nil {
			return err
		}
		for decoder.More() {
			var crate crateResult
			if err := decoder.Decode(&crate); err != nil {
				return err
			}
			if !yield(crate) {
				return nil
			}
		}
		if result = expect(']'); result != nil {
			return result
		}
	}
	return cmp.Or(expect('}'), result)
}

package explain

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"cratequake/internal/files/compress"
	"cratequake/internal/files/fileio"
	"cratequake/internal/text/decode"
)

// Saved is Log for a file as people keep it: also in UTF-16, and compressed with gzip or zstd.
// For a file of another kind the error names that kind, so that it does not pass for a log without a failure.
func Saved(ctx context.Context, file io.Reader) (Finding, bool, error) {
	raw := fileio.Interruptible(ctx, file)
	defer func() { _ = raw.Close() }()
	plain, err := compress.Unpacked(raw)
	if err != nil {
		return Finding{}, false, unreadable(err)
	}
	defer func() { _ = plain.Close() }()
	text := bufio.NewReader(decode.Reader(plain))
	peeked, err := text.Peek(compress.HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return Finding{}, false, unreadable(err)
	}
	head := string(peeked)
	if format, packed := compress.FormatOf(head); packed {
		return Finding{}, false, fmt.Errorf("the log is %s; pipe it through %s into `cratequake explain -`", format.Name, format.Reader)
	}
	finding, found, err := Log(text)
	// A real log may hold stray control characters, so they count only where nothing is found.
	switch kind := http.DetectContentType([]byte(head)); {
	case err != nil:
		return Finding{}, false, unreadable(errors.Unwrap(err))
	case found || strings.HasPrefix(kind, "text/"):
		return finding, found, nil
	case kind == "application/octet-stream":
		return Finding{}, false, fmt.Errorf("the log is %w", decode.ErrNotText)
	default:
		return Finding{}, false, fmt.Errorf("the file is %s and not a log; name a text file", kind)
	}
}

func unreadable(err error) error {
	return fmt.Errorf("the log cannot be read to its end (%w); name a complete log file", err)
}

// Package decode turns what people and other programs wrote into plain text.
package decode

import (
	"errors"
	"io"
	"net/url"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is for text with a zero byte in it.
var ErrNotText = errors.New("not text, or is UTF-32 or UTF-16 without a byte-order mark; save it as UTF-8")

// Reader decodes UTF-8 and UTF-16 by their byte-order mark. Without a mark the bytes pass unchanged.
func Reader(raw io.Reader) io.Reader {
	return transform.NewReader(raw, unicode.BOMOverride(transform.Nop))
}

// Text decodes a whole file. Bytes of a legacy encoding become U+FFFD, which is harmless in a comment.
func Text(raw io.Reader) (string, error) {
	text, err := io.ReadAll(Reader(raw))
	if err == nil && strings.Contains(string(text), "\x00") {
		return "", ErrNotText
	}
	return strings.ToValidUTF8(string(text), "\ufffd"), err
}

// Percent undoes a URL's percent-encoding. Text that is not validly encoded stays as it is.
func Percent(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

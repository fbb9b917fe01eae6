package explain

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"cratequake/internal/files/compress"
)

func TestLogsAsPeopleKeepThem(t *testing.T) {
	const log = "copying\r\nx.c:1:10: fatal error: zlib.h: No such file or directory\r\n"
	encoded := func(e encoding.Encoding) string {
		text, _ := e.NewEncoder().String(log)
		return text
	}
	packed := func(text string, open func(io.Writer) (io.Writer, io.Closer)) string {
		var file bytes.Buffer
		contents, packer := open(&file)
		_, err := io.WriteString(contents, text)
		if err := errors.Join(err, packer.Close()); err != nil {
			t.Fatal(err)
		}
		return file.String()
	}
	asGzip := func(to io.Writer) (io.Writer, io.Closer) { w := gzip.NewWriter(to); return w, w }
	asXZ := func(to io.Writer) (io.Writer, io.Closer) { w, _ := xz.NewWriter(to); return w, w }
	asZip := func(to io.Writer) (io.Writer, io.Closer) {
		z := zip.NewWriter(to)
		w, _ := z.Create("log")
		return w, z
	}
	asTar := func(to io.Writer) (io.Writer, io.Closer) {
		w := tar.NewWriter(to)
		_ = w.WriteHeader(&tar.Header{Name: "log", Size: int64(len(log))})
		return w, w
	}
	utf16 := encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	for name, file := range map[string]string{
		"UTF-16": utf16, "UTF-16 big-endian": encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"gzip": packed(log, asGzip), "UTF-16 in gzip": packed(utf16, asGzip), "zstd": string(compress.Pack([]byte(log))),
		"stray bytes": "\x00\x01caf\xe9 " + log,
	} {
		finding, found, err := Saved(t.Context(), strings.NewReader(file))
		if !found || finding.Line != 2 || !strings.Contains(finding.Title, "zlib.h") {
			t.Errorf("%s: got %+v, %v", name, finding, err)
		}
	}
	for file, want := range map[string]string{
		packed(log, asXZ): "xzcat", packed(log, asZip): "a zip archive", packed(packed(log, asTar), asGzip): "a tar archive",
		"BZh91AY&SY\x01": "bzip2", packed(log, asGzip)[:30]: "cannot be read to its end", "%PDF-1.7\n": "application/pdf",
		encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)): "without a byte-order mark",
		encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)):          "UTF-32",
		encoded(utf32.UTF32(utf32.BigEndian, utf32.UseBOM)):             "UTF-32",
	} {
		if _, _, err := Saved(t.Context(), strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for _, file := range []string{"", "\x1b[32mFinished\x1b[0m caf\xe9\n"} {
		if _, found, err := Saved(t.Context(), strings.NewReader(file)); found || err != nil {
			t.Errorf("%q: got %v, %v", file, found, err)
		}
	}
}

func TestInterruptEndsAWaitForTheLog(t *testing.T) {
	silent, _ := io.Pipe()
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Saved(ctx, silent); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

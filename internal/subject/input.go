package subject

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/text/redact"
)

// A list of the most subjects allowed has a few hundred megabytes.
const downloadTimeout = 10 * time.Minute

// input is an opened list.
type input struct {
	// name is for messages. extension is in lower case, with its dot.
	name, extension string
	parser          parser
	body            io.Reader
	Close           func()
}

func openList(ctx context.Context, source string, stdin io.Reader) (*input, error) {
	if lower := strings.ToLower(source); strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://") {
		return download(ctx, source)
	}
	in := &input{name: "standard input"}
	baseDir, closeFile := ".", func() {}
	if source != "-" {
		source = strings.TrimPrefix(source, "file://")
		if isFolder(source) {
			return nil, fault.Input("the list %s is a folder; name a file that has one subject a line", source)
		}
		file, err := os.Open(source)
		if err != nil {
			return nil, fault.Input("cannot read the list (%w); check the path given to --list", err)
		}
		// A pipe, such as the shell's <(command), lies in no folder that its paths could mean.
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && filepath.Dir(source) != "/dev" {
			baseDir = filepath.Dir(source)
		}
		in.name, in.extension = source, strings.ToLower(filepath.Ext(source))
		stdin, closeFile = file, func() { _ = file.Close() }
	}
	base, err := filepath.Abs(baseDir)
	if err != nil {
		closeFile()
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	in.parser = parser{baseDir: base, neighbours: namesIn(base)}

	// The copy lets Ctrl-C end a read from a terminal or a pipe.
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, stdin)
		writer.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	in.body, in.Close = reader, func() {
		stop()
		_ = reader.Close()
		closeFile()
	}
	return in, nil
}

// namesIn returns nil if the folder cannot be listed.
func namesIn(dir string) map[string]bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	return names
}

func download(ctx context.Context, address string) (*input, error) {
	name := redact.Secrets(address)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fault.Input("the list's address %s is not a valid URL; correct it", name)
	}
	rememberCredentials(request.URL)
	request.Header.Set("User-Agent", "cratequake")
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request) //nolint:bodyclose // input.Close does.
	if failure, is := errors.AsType[*url.Error](err); is {
		err = failure.Err
	}
	if err != nil {
		return nil, fault.Transient(fmt.Errorf("cannot fetch the list %s (%w); check the address, or try again", name, err))
	}
	if code := response.StatusCode; code != http.StatusOK {
		_ = response.Body.Close()
		if code >= 500 || code == http.StatusTooManyRequests {
			return nil, fault.Transient(fmt.Errorf("the list %s answered %d %s; try again later", name, code, http.StatusText(code)))
		}
		return nil, fault.Input("the list %s answered %d %s; check the address, or save the list to a file", name, code, http.StatusText(code))
	}
	return &input{
		name: name, extension: strings.ToLower(path.Ext(request.URL.Path)), parser: parser{baseDir: "/", remote: true},
		body: response.Body, Close: func() { _ = response.Body.Close() },
	}, nil
}

func (in *input) readFailure(err error) error {
	return fault.Transient(fmt.Errorf("%s ended early (%w); try again", in.name, err))
}

package subject

import (
	"cmp"
	"context"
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
	"cratequake/internal/files/fileio"
	"cratequake/internal/home/caller"
	"cratequake/internal/httpclient"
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
}

// withList hands the list at source to read, once, and returns what read does.
func withList(ctx context.Context, source string, stdin io.Reader, read func(*input) error) error {
	if lower := strings.ToLower(source); strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://") {
		return download(ctx, source, read)
	}
	in := &input{name: "standard input"}
	baseDir := "."
	if source != "-" {
		source = strings.TrimPrefix(source, "file://")
		if isFolder(source) {
			return fault.Input("the list %s is a folder; name a file that has one subject a line", source)
		}
		file, err := os.Open(source)
		if err != nil {
			return fault.Input("cannot read the list (%w); check the path given to --list", err)
		}
		defer file.Close()
		// A pipe, such as the shell's <(command), lies in no folder that its paths could mean.
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && filepath.Dir(source) != "/dev" {
			baseDir = filepath.Dir(source)
		}
		in.name, in.extension = source, strings.ToLower(filepath.Ext(source))
		stdin = file
	}
	base, err := filepath.Abs(baseDir)
	if err != nil {
		return fmt.Errorf("finding the current folder: %w", err)
	}
	in.parser = parser{baseDir: base, neighbours: namesIn(base)}

	body := fileio.Interruptible(ctx, stdin)
	defer body.Close()
	in.body = body
	return read(in)
}

// namesIn returns nil if the folder cannot be listed.
func namesIn(dir string) map[string]bool {
	caller.Bring(dir)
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

func download(ctx context.Context, address string, read func(*input) error) error {
	name := redact.Secrets(address)
	location, err := url.Parse(address)
	if err != nil {
		return fault.Input("the list's address %s is not a valid URL; correct it", name)
	}
	rememberCredentials(location)
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	web := httpclient.New("correct it")
	web.Silence = downloadTimeout
	// Once subjects have been handed on, the request cannot be repeated.
	var readErr error
	err = web.Fetch(ctx, http.MethodGet, address, func(response *http.Response) error {
		extension := strings.ToLower(path.Ext(location.Path))
		readErr = read(&input{name: name, extension: extension, parser: parser{baseDir: "/", remote: true}, body: response.Body})
		return nil
	})
	switch {
	case err == nil || fault.IsInput(err):
		return cmp.Or(err, readErr)
	case httpclient.Status(err) == 0:
		return fault.Transient(fmt.Errorf("cannot fetch the list %s: %w; check the address, or try again", name, err))
	case fault.IsTransient(err):
		return fmt.Errorf("the list %w; try again later", err)
	}
	return fault.Input("the list %w; check the address, or save the list to a file", err)
}

func (in *input) readFailure(err error) error {
	return fault.Transient(fmt.Errorf("%s ended early (%w); try again", in.name, err))
}

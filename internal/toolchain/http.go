package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

const largestText = 32 << 20 // a manifest has about 1 MiB

var (
	web         = httpclient.New("check RUSTUP_DIST_SERVER and CRATEQUAKE_CI_URL")
	errNotFound = errors.New("not found")
)

func serverFrom(variable, fallback string) string {
	return strings.TrimRight(cmp.Or(os.Getenv(variable), fallback), "/")
}

func wrongChecksum(address string) error {
	return fault.Transient(fmt.Errorf("%s does not match its checksum", redact.Secrets(address)))
}

// fetch is client.Fetch, where a missing file is errNotFound and every other refusal is transient.
func fetch(ctx context.Context, client httpclient.Client, method, address string, use func(*http.Response) error) error {
	// Checksums are of the bytes as stored, also where a server labels a .gz as an encoding.
	client.Header = http.Header{"Accept-Encoding": {"identity"}}
	err := client.Fetch(ctx, method, address, use)
	switch httpclient.Status(err) {
	case 0:
		return err
	// S3 answers 403 for a missing file unless the bucket may be listed.
	case http.StatusNotFound, http.StatusForbidden, http.StatusGone:
		return errNotFound
	}
	return fault.Transient(err)
}

// fetchText hands a file that fits in memory to use.
func fetchText(ctx context.Context, client httpclient.Client, address string, use func(text []byte) error) error {
	return fetch(ctx, client, http.MethodGet, address, func(response *http.Response) error {
		text, err := io.ReadAll(io.LimitReader(response.Body, largestText+1))
		if err != nil {
			return err
		}
		if len(text) > largestText {
			return fmt.Errorf("%s is larger than %d MiB", redact.Secrets(address), largestText>>20)
		}
		return use(text)
	})
}

func fetchWord(ctx context.Context, address string) (word string, err error) {
	err = fetchText(ctx, web, address, func(text []byte) error {
		word = strings.TrimSpace(string(text))
		return nil
	})
	return word, err
}

package toolchain

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"cratequake/internal/fault"
)

func ciServer() string {
	return serverFrom("CRATEQUAKE_CI_URL", "https://ci-artifacts.rust-lang.org/rustc-builds")
}

// ciBuild locates the archives that Rust's CI made for a commit. They have no checksums.
func ciBuild(commit string) locator {
	return func(ctx context.Context, parts []component) ([]archive, error) {
		folder := ciServer() + "/" + commit
		channel, err := ciChannel(ctx, folder)
		if errors.Is(err, errNotFound) {
			return nil, fault.Input("the CI build of %s is %w: it is unfinished, was never made, or expired after 168 days; start a new try build or use a nightly",
				commit, ErrUnavailable)
		} else if err != nil {
			return nil, err
		}
		var archives []archive
		for _, part := range parts {
			archives = append(archives, archive{url: ciArchive(folder, channel, part)})
		}
		return archives, nil
	}
}

func ciArchive(folder, channel string, part component) string {
	if part.target == "*" {
		return fmt.Sprintf("%s/%s-%s.tar.xz", folder, part.name, channel)
	}
	return fmt.Sprintf("%s/%s-%s-%s.tar.xz", folder, part.name, channel, part.target)
}

// ciChannel finds the word in the archives' names, which older builds do not record.
func ciChannel(ctx context.Context, folder string) (string, error) {
	channel, err := fetchWord(ctx, folder+"/package-version")
	if err == nil && !plainName.MatchString(channel) {
		return "", errors.New("the CI server's package-version names no channel; check CRATEQUAKE_CI_URL")
	}
	if !errors.Is(err, errNotFound) {
		return channel, err
	}
	for _, channel = range []string{"nightly", "beta", "stable"} {
		address := ciArchive(folder, channel, component{"rustc", HostTriple()})
		err = fetch(ctx, web, http.MethodHead, address, func(*http.Response) error { return nil })
		if !errors.Is(err, errNotFound) {
			break
		}
	}
	return channel, err
}

package gitrepo

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"cratequake/internal/fault"
	"cratequake/internal/files/tree"
	"cratequake/internal/text/redact"
)

// goneError says that a repository or commit is not there for us, and that asking again will not help.
type goneError struct{ error }

func (e goneError) Unwrap() error { return e.error }

func gone(format string, args ...any) error { return goneError{fmt.Errorf(format, args...)} }

func isGone(err error) bool { return errors.As(err, new(goneError)) }

// finalError is our own conclusion from an exchange, which needs no explanation and no retry.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// statusError is an HTTP refusal that is neither a denial nor a throttle.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.code, http.StatusText(e.code))
}

func (e statusError) isTemporary() bool {
	return e.code >= 500 || e.code == http.StatusRequestTimeout
}

var (
	errNotGit       = errors.New("not a git server")
	errListedOnly   = errors.New("the server lists its refs to anyone, and then refuses the download")
	errTokenRefused = errors.New("GitHub refused the token")
)

// messageOf leaves out what go-git puts before any error of a download that asked for multi_ack,
// and the zero byte with which git ends its message about a corrupt repository.
func messageOf(err error) string {
	noise := strings.NewReplacer("multi_ack and multi_ack_detailed are not supported: ", "", "\x00", "")
	return redact.Message(noise.Replace(err.Error()))
}

// unwrapped opens go-git's wrappers, which errors.Is cannot see through.
func unwrapped(err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		return unexpected.Err
	}
	return err
}

// isDenied tells whether other credentials might do better. Servers hide private repositories as missing.
func isDenied(err error) bool {
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) ||
		errors.Is(err, transport.ErrRepositoryNotFound)
}

// explain words the failure of an exchange for the user.
// What it does not recognise is transient: a cut connection surfaces in any of go-git's parsers.
func explain(a address, err error) error {
	text := messageOf(err)
	status, hasStatus := errors.AsType[statusError](err)
	switch {
	case isGone(err), errors.Is(err, tree.ErrLimit), errors.As(err, new(finalError)):
		return err
	case errors.As(err, new(throttleError)) && a.isGitHub() && a.token() == "":
		return fault.Transient(fmt.Errorf("%s is throttled (%s); set GITHUB_TOKEN, or try again later", a, text))
	case errors.As(err, new(throttleError)):
		return fault.Transient(fmt.Errorf("%s is throttled (%s); try again later", a, text))
	case errors.Is(err, errListedOnly):
		return fault.Transient(fmt.Errorf("%s: %w; try again later, or set a git credential helper", a, errListedOnly))
	case errors.Is(err, errTokenRefused):
		return fault.Transient(fmt.Errorf("%s is not public, and %w; set GITHUB_TOKEN to a valid one", a, err))
	case strings.Contains(err.Error(), "object-format=sha256"):
		return fmt.Errorf("%s names its objects by SHA-256, which is not supported; clone the subject yourself and name the folder", a)
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return gone("%s: %w; push a commit first", a, transport.ErrEmptyRemoteRepository)
	case a.isLocal() && isDenied(err):
		return gone("%s is not a git repository; check the path", a)
	case a.anonymous && isDenied(err):
		return gone("%s is deleted or private, and credentials are not sent for another owner's repository; "+
			"clone the subject yourself and name the folder", a)
	case a.isHTTP() && isDenied(err):
		return gone("%s does not exist or denies access; check the address, or set GITHUB_TOKEN or a git credential helper", a)
	case isDenied(err), strings.Contains(text, "unable to authenticate"):
		return gone("%s does not exist or denies access; check the address, or add your key with ssh-add", a)
	case strings.Contains(text, "knownhosts:"), strings.Contains(text, "known_hosts"):
		return gone("the host key of %s is not the one in known_hosts; connect once with ssh to check and record it", a.host())
	case errors.Is(err, errNotGit):
		return gone("%s does not answer as a git server; use the address that `git clone` takes", a)
	case hasStatus && !status.isTemporary():
		return gone("%s: %s; check the address", a, status)
	case hasStatus:
		return fault.Transient(fmt.Errorf("%s: %w; try again later", a, status))
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%s: %s; name a private authority's certificate in SSL_CERT_FILE", a, text)
	case strings.Contains(text, "dubious ownership"):
		return fmt.Errorf("%s belongs to another user; add it to git's safe.directory setting", a)
	case a.isLocal() && strings.Contains(text, "executable file not found"):
		return fmt.Errorf("%s is a local repository, which needs the git program; install git", a)
	case fault.IsNoSpace(err):
		return fault.Transient(fmt.Errorf("mirroring %s: %w; free some space, for example with `cratequake gc`", a, err))
	case errors.As(err, new(*pktline.ErrorLine)):
		return fmt.Errorf("%s refused: %s", a, text)
	}
	return fault.Transient(fmt.Errorf("%s: %s; check the connection and try again", a, text))
}

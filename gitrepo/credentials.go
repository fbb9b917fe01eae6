package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"cratequake/internal/home/caller"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/redact"
)

// A credential helper that takes longer is waiting for a person.
const helperTimeout = 20 * time.Second

// logins yields the ways to identify ourselves, in the order to try them. The login nil sends only what the address holds.
// GitHub gets its token first, because it throttles anonymous clones. Any other server is first sent no secret.
func (a address) logins(ctx context.Context) iter.Seq[transport.AuthMethod] {
	return func(yield func(transport.AuthMethod) bool) {
		if a.endpoint.Protocol == "ssh" && !a.anonymous {
			keys, done := sshKeys(ctx, a)
			defer done()
			yield(keys)
			return
		}
		ways := []transport.AuthMethod{nil}
		if token := a.token(); token != "" {
			login := tokenLogin{&githttp.BasicAuth{Username: "x-access-token", Password: token}, a.anonymous}
			if a.endpoint.User == "" {
				ways = []transport.AuthMethod{login, nil}
			} else if !a.anonymous {
				ways = append(ways, login)
			}
		}
		for _, login := range ways {
			if !yield(login) {
				return
			}
		}
		if a.anonymous || !a.isHTTP() {
			return
		}
		if login := a.askHelper(ctx); login != nil {
			yield(login)
		}
	}
}

// tokenLogin is GitHub's token. With onlyIfPublic the refs are listed without it, which shows that the repository is public,
// and only the download that follows has it. So a stranger's submodule escapes the throttle, and reaches nothing private.
type tokenLogin struct {
	*githttp.BasicAuth
	onlyIfPublic bool
}

func (l tokenLogin) SetAuth(r *http.Request) {
	if !l.onlyIfPublic || r.Method == http.MethodPost && r.URL.RawQuery == "" && plainPath.MatchString(r.URL.EscapedPath()) {
		l.BasicAuth.SetAuth(r)
	}
}

func (a address) server() string { return a.endpoint.Protocol + "://" + a.host() }

func (a address) token() string { return httpclient.GitHubToken(a.server()) }

func (a address) isGitHub() bool {
	return a.server() == httpclient.PublicGitHub || a.server() == httpclient.GitHubServer()
}

func (a address) askHelper(ctx context.Context) *githttp.BasicAuth {
	question := fmt.Sprintf("protocol=%s\nhost=%s\npath=%s\n", a.endpoint.Protocol, a.host(), strings.TrimPrefix(a.endpoint.Path, "/"))
	if a.endpoint.User != "" {
		question += "username=" + a.endpoint.User + "\n"
	}
	var login githttp.BasicAuth
	for line := range strings.Lines(askGit(ctx, question+"\n", "-c", "credential.interactive=false", "credential", "fill")) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			login.Username = value
		case "password":
			login.Password = value
		}
	}
	if login.Password == "" {
		return nil
	}
	redact.Remember(login.Password)
	return &login
}

// rewritten applies the user's url.BASE.insteadOf settings.
func (a address) rewritten(ctx context.Context) address {
	text := strings.TrimSpace(askGit(ctx, "", "ls-remote", "--get-url", "--", a.bare))
	other, err := parseAddress(text)
	if err != nil || text == a.bare || a.anonymous && other.endpoint.Protocol == "ssh" {
		return a
	}
	if other.anonymous = a.anonymous; other.anonymous {
		other.endpoint.User, other.endpoint.Password = "", ""
	}
	return other
}

// askGit consults the user's git configuration, with every kind of prompt disabled.
// Without git, or without an answer, it returns nothing.
func askGit(ctx context.Context, input string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	git := exec.CommandContext(ctx, "git", args...)
	git.Dir = "/" // the current folder may be a stranger's checkout, with a configuration of its own
	git.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GCM_INTERACTIVE=never")
	git.Stdin = strings.NewReader(input)
	git.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // no terminal for a helper to open
	git.Cancel = func() error { return syscall.Kill(-git.Process.Pid, syscall.SIGKILL) }
	git.WaitDelay = time.Second
	answer, _ := git.Output()
	return string(answer)
}

// sshKeys offers the agent's keys, then the usual key files that have no passphrase.
func sshKeys(ctx context.Context, a address) (keys transport.AuthMethod, done func()) {
	var signers []ssh.Signer
	done = func() {}
	if conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK")); err == nil {
		done = func() { _ = conn.Close() }
		_ = conn.SetDeadline(time.Now().Add(helperTimeout))
		signers, _ = agent.NewClient(conn).Signers()
		_ = conn.SetDeadline(time.Time{})
	}
	if home, err := os.UserHomeDir(); err == nil {
		caller.Bring(filepath.Join(home, ".ssh", "known_hosts"))
		caller.Bring(filepath.Join(home, ".ssh", "config"))
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
			caller.Bring(filepath.Join(home, ".ssh", name))
			text, _ := os.ReadFile(filepath.Join(home, ".ssh", name))
			if signer, err := ssh.ParsePrivateKey(text); err == nil {
				signers = append(signers, signer)
			}
		}
	}
	name := cmp.Or(a.endpoint.User, gitssh.DefaultSSHConfig.Get(a.endpoint.Host, "User"))
	if me, err := user.Current(); err == nil && name == "" {
		name = me.Username
	}
	return &gitssh.PublicKeysCallback{User: name, Callback: func() ([]ssh.Signer, error) { return signers, nil }}, done
}

package gitrepo

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newKey(t *testing.T) (ed25519.PrivateKey, ssh.Signer) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	return key, signer
}

func listen(t *testing.T, network, address string, handle func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go handle(conn)
		}
	}()
	return listener.Addr().String()
}

// serveSSH runs git's own programs for the holder of one key.
func serveSSH(t *testing.T, host ssh.Signer, user ssh.PublicKey) string {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), user.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	return listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offered := range channels {
			channel, requests, _ := offered.Accept()
			request := <-requests
			var asked struct{ Command string }
			_ = ssh.Unmarshal(request.Payload, &asked)
			_ = request.Reply(true, nil)
			service, path, _ := strings.Cut(strings.TrimPrefix(asked.Command, "git-"), " ")
			git := exec.CommandContext(t.Context(), "git", service, strings.Trim(path, "'"))
			git.Stdout, git.Stderr = channel, channel.Stderr()
			input, _ := git.StdinPipe()
			go func() { _, _ = io.Copy(input, channel); _ = input.Close() }()
			_ = git.Run()
			_ = channel.Close()
		}
	})
}

func TestPrivateRepositoryOverSSH(t *testing.T) {
	r, m := newRepo(t, t.TempDir(), "r"), newMirrors(t)
	head := r.commit(map[string]string{"f": "1"})
	_, host := newKey(t)
	key, user := newKey(t)
	server := serveSSH(t, host, user.PublicKey())
	url := "ssh://git@" + server + r.dir
	keyring := agent.NewKeyring()
	t.Setenv("SSH_AUTH_SOCK", listen(t, "unix", filepath.Join(t.TempDir(), "agent"), func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) }))
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	t.Setenv("SSH_KNOWN_HOSTS", knownHosts)
	trust := func(server string, key ssh.PublicKey) {
		must(t, os.WriteFile(knownHosts, []byte(knownhosts.Line([]string{server}, key)+"\n"), 0o600))
	}
	pinError := func(url string) error {
		_, err := m.Pin(t.Context(), url, "")
		return err
	}

	wantError(t, pinError(url), lasting, "known_hosts")
	trust(server, user.PublicKey())
	wantError(t, pinError(url), lasting, "known_hosts")
	trust(server, host.PublicKey())
	wantError(t, pinError(url), lasting, "ssh-add")
	must(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	wantExport(t, m, url, head, map[string]string{"f": "1"})
	wantError(t, pinError(url+"-missing"), lasting, "does not exist")
	wantPush(t, url, map[string]string{"page": "1"}, 1)

	shortenStalls(t, 50*time.Millisecond)
	silent := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		<-t.Context().Done()
		_ = conn.Close()
	})
	wantError(t, pinError("ssh://git@"+silent+"/r"), transient, "sent nothing")
}

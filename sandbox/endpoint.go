package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cratequake/internal/files/fileio"
)

const defaultHost = "unix:///var/run/docker.sock"

// endpoint is where the docker command would look for its engine.
type endpoint struct {
	host string
	// context names the Docker context that gave the host, if one did.
	context string
	// certificates is that context's folder of TLS files.
	certificates string
}

// findEndpoint asks DOCKER_HOST, DOCKER_CONTEXT and then `docker context use`, in the docker command's order.
func findEndpoint() (endpoint, error) {
	if host := os.Getenv("DOCKER_HOST"); host != "" {
		return endpoint{host: host}, nil
	}
	// The docker command, too, carries on without a file that it cannot read.
	config, _ := userConfig()
	dir := filepath.Dir(config.Filename)
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default")
	if name == "default" {
		return endpoint{host: defaultHost}, nil
	}
	var stored struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	err := fileio.ReadJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &stored)
	if err != nil || stored.Endpoints.Docker.Host == "" {
		return endpoint{}, fmt.Errorf("the Docker context %q is missing or names no engine; choose another with `docker context use`, or set DOCKER_HOST", name)
	}
	return endpoint{stored.Endpoints.Docker.Host, name, filepath.Join(dir, "contexts", "tls", id, "docker")}, nil
}

func (e endpoint) String() string {
	if e.context != "" {
		return fmt.Sprintf("%s (the Docker context %q)", e.host, e.context)
	}
	return e.host
}

// tlsFile returns the path of one of the context's TLS files, or nothing if it has no such file.
func (e endpoint) tlsFile(name string) string {
	path := filepath.Join(e.certificates, name)
	if _, err := os.Stat(path); e.certificates == "" || err != nil {
		return ""
	}
	return path
}

// usable refuses the kinds of address that the client would misread as a host name.
func (e endpoint) usable() error {
	switch scheme, _, _ := strings.Cut(e.host, "://"); scheme {
	case "unix", "tcp":
		return nil
	case "ssh":
		return e.elsewhere("is reached over ssh")
	default:
		return fmt.Errorf("%s is not an engine's address; set DOCKER_HOST to unix:///PATH or tcp://HOST:PORT, or unset it", e)
	}
}

func (e endpoint) elsewhere(sign string) error {
	return notSharedError{fmt.Errorf("the engine at %s %s, and builds must share this machine's files; "+
		"set DOCKER_HOST to an engine on this machine, or run cratequake where that one is "+
		"(`cratequake worker` builds for other machines)", e, sign)}
}

// unreachable explains why asking the engine about itself failed.
func (e endpoint) unreachable(cause error, answered bool) error {
	switch {
	case errors.Is(cause, fs.ErrPermission) || strings.Contains(cause.Error(), "permission denied"):
		return fmt.Errorf("you may not use Docker at %s; join the docker group and log in again", e)
	case answered:
		return fmt.Errorf("the engine at %s cannot be used (%w); see whether `docker info` works, and check DOCKER_API_VERSION and DOCKER_CERT_PATH", e, cause)
	}
	if other := otherSocket(); other != "" && "unix://"+other != e.host {
		return fmt.Errorf("no Docker engine answers at %s; start Docker, or set DOCKER_HOST=unix://%s, where there is a socket", e, other)
	}
	return fmt.Errorf("no Docker engine answers at %s; start Docker, or set DOCKER_HOST to a running one", e)
}

// otherSocket looks where rootless Docker and rootless Podman listen. It only suggests: the choice of engine is the user's.
func otherSocket() string {
	dir := os.Getenv("XDG_RUNTIME_DIR")
	for _, name := range []string{"docker.sock", "podman/podman.sock"} {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); dir != "" && err == nil && info.Mode().Type() == fs.ModeSocket {
			return path
		}
	}
	return ""
}

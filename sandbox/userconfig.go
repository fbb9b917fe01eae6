package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/config/types"

	"cratequake/internal/text/redact"
)

// userConfig reads the docker command's config.json. Beside an error it returns as much as could be read.
func userConfig() (*configfile.ConfigFile, error) {
	dir := os.Getenv(config.EnvOverrideConfigDir)
	if user, err := os.UserHomeDir(); dir == "" && err == nil {
		dir = filepath.Join(user, ".docker")
	}
	return config.Load(dir)
}

// dockerHub is the name under which `docker login` keeps the credentials for docker.io.
const dockerHub = "https://index.docker.io/v1/"

// loginFor returns the user's credentials for the registry of an image, which are empty if there are none.
func loginFor(ctx context.Context, image string) (types.AuthConfig, error) {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return types.AuthConfig{}, nil //nolint:nilerr // The pull reports a bad name.
	}
	server := reference.Domain(name)
	if server == "docker.io" {
		server = dockerHub
	}
	return readLogins(ctx, func(file *configfile.ConfigFile) (types.AuthConfig, error) { return file.GetAuthConfig(server) })
}

// allLogins is what the docker command sends with a build, since only the engine reads the Dockerfile.
func allLogins(ctx context.Context) (map[string]types.AuthConfig, error) {
	return readLogins(ctx, (*configfile.ConfigFile).GetAllCredentials)
}

func readLogins[T any](ctx context.Context, read func(*configfile.ConfigFile) (T, error)) (T, error) {
	file, err := userConfig()
	if err != nil {
		return *new(T), err
	}
	// A credential helper may wait for a passphrase that nobody is there to type.
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("the credential helper did not answer"))
	defer cancel()
	return abandonable(ctx, func() (T, error) { return read(file) }, nil)
}

// proxies returns each proxy variable in both of its spellings: from config.json as for `docker build`, else from the environment.
func (e *Engine) proxies() map[string]*string {
	file, _ := userConfig()
	if configured := file.ParseProxyConfig(e.endpoint.host, nil); len(configured) > 0 {
		return configured
	}
	inherited := map[string]*string{}
	for _, lower := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		upper := strings.ToUpper(lower)
		if value := cmp.Or(os.Getenv(lower), os.Getenv(upper)); value != "" {
			inherited[lower], inherited[upper] = &value, &value
		}
	}
	return inherited
}

// ProxyEnv is the user's proxy settings, for the Env of a Command that has a Network. They may hold a password.
func (e *Engine) ProxyEnv() []string {
	var env []string
	for name, value := range e.proxies() {
		env = append(env, name+"="+*value)
	}
	slices.Sort(env)
	return env
}

// explainPull adds to a failure what in the user's settings may have caused it.
func (e *Engine) explainPull(err, loginErr error) error {
	if err == nil {
		return nil
	}
	if loginErr != nil {
		err = fmt.Errorf("%w; no credentials were sent, because Docker's could not be read (%s)", err, redact.Message(loginErr.Error()))
	}
	if !e.traits.hasProxy && e.proxies()["https_proxy"] != nil {
		err = fmt.Errorf("%w; the engine pulls images itself and does not use your proxy, so set HTTPS_PROXY for its service too", err)
	}
	return err
}

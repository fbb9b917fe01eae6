package cargoconfig

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
)

// FetchTOML is the config.toml for a cargo that downloads. It holds no token and names no program.
func (c *Config) FetchTOML() []byte {
	fetch := settings{Source: c.Source, Registries: map[string]registry{}, HTTP: c.HTTP, Net: c.Net}
	// A proxy's address may hold a password, so it travels in the environment.
	fetch.HTTP.Proxy = ""
	for name, r := range c.Registries {
		if !c.envOnly[name] && (r.Index != "" || r.Protocol != "") {
			fetch.Registries[name] = registry{Index: r.Index, Protocol: r.Protocol}
		}
	}
	return encode(fetch)
}

// FetchEnv is the KEY=VALUE environment that goes with FetchTOML: proxies, certificates and tokens.
// The first call runs the user's credential providers; Warnings tells which of them failed.
func (c *Config) FetchEnv() []string {
	env := c.certificateVariables()
	for key, value := range c.env {
		if slices.Contains(proxyVariables, key) || strings.HasPrefix(key, "CARGO_HTTP_") || strings.HasPrefix(key, "CARGO_NET_") {
			env[key] = value
		}
	}
	// The first runs a program and the second prints headers. FetchTOML has the others as absolute paths.
	for _, key := range []string{"CARGO_NET_GIT_FETCH_WITH_CLI", "CARGO_HTTP_DEBUG", "CARGO_HTTP_CAINFO", "CARGO_HTTP_PROXY_CAINFO"} {
		delete(env, key)
	}
	if c.HTTP.Proxy != "" {
		env["CARGO_HTTP_PROXY"] = c.HTTP.Proxy
	}
	for name := range c.envOnly {
		env[registryVariable(name, "INDEX")] = c.Registries[name].Index
	}
	for name, find := range c.tokens {
		if token, err := find(); err == nil && token != "" {
			env[registryVariable(name, "TOKEN")] = token
			env["CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"] = storedToken
		}
	}
	var list []string
	for _, key := range slices.Sorted(maps.Keys(env)) {
		list = append(list, key+"="+env[key])
	}
	return list
}

// FetchPaths lists the files and folders that FetchTOML and FetchEnv name, to be mounted read-only at the same paths.
func (c *Config) FetchPaths() []string {
	paths := append(c.BuildPaths(), c.HTTP.CAInfo, c.HTTP.ProxyCAInfo)
	for _, value := range c.certificateVariables() {
		paths = append(paths, strings.Split(value, ":")...)
	}
	for _, address := range c.addresses() {
		if u, err := url.Parse(address); err == nil && u.Scheme == "file" {
			paths = append(paths, u.Path)
		}
	}
	return outermostExisting(paths)
}

// BuildTOML is the config.toml with which an offline cargo finds what a cargo under FetchTOML downloaded.
// It never holds a credential, and so does not work where HasURLCredentials.
func (c *Config) BuildTOML() []byte {
	build := settings{Source: map[string]source{}, Registries: map[string]registry{}}
	for name, s := range c.Source {
		s.Registry, s.Git = withoutSecret(s.Registry), withoutSecret(s.Git)
		build.Source[name] = s
	}
	for name, r := range c.Registries {
		if r.Index == "" && r.Protocol == "" {
			continue
		}
		build.Registries[name] = registry{Index: withoutSecret(r.Index), Protocol: r.Protocol}
		if c.envOnly[name] {
			build.Registries[strings.ReplaceAll(name, "-", "_")] = build.Registries[name]
		}
	}
	return encode(build)
}

// BuildPaths lists the folders that BuildTOML names, to be mounted read-only at the same paths.
func (c *Config) BuildPaths() []string {
	var paths []string
	for _, s := range c.Source {
		paths = append(paths, s.Directory, s.LocalRegistry)
	}
	return outermostExisting(paths)
}

// HasURLCredentials tells whether the URL of a source or an index holds a password or a token.
// Cargo names its download folders after the whole URL, so a build cannot find them without the secret.
func (c *Config) HasURLCredentials() bool {
	return slices.ContainsFunc(c.addresses(), func(address string) bool { return secretIn(address) != "" })
}

// Digest changes when the sources or the registries do, and not with tokens or proxies.
func (c *Config) Digest() string {
	sum := sha256.Sum256(c.BuildTOML())
	return hex.EncodeToString(sum[:8])
}

// Servers lists the URLs of the sources and registries.
func (c *Config) Servers() []string { return c.addresses() }

func (c *Config) addresses() []string {
	var list []string
	for _, s := range c.Source {
		list = append(list, s.Registry, s.Git)
	}
	for _, r := range c.Registries {
		list = append(list, r.Index)
	}
	return list
}

// outermostExisting drops what another path already covers: Docker cannot always mount inside a read-only mount.
func outermostExisting(paths []string) []string {
	slices.Sort(paths)
	var kept []string
	for _, path := range paths {
		covered := slices.ContainsFunc(kept, func(outer string) bool { return strings.HasPrefix(path+"/", outer+"/") })
		if _, err := os.Stat(path); err == nil && !covered {
			kept = append(kept, path)
		}
	}
	return kept
}

package launch

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/home"
	"cratequake/internal/registry/cargoconfig"
	"cratequake/internal/toolchain"
)

// Command is a command line, and what it names on this machine. Subjects and toolchains need no mention:
// the command asks for them when it comes to them, as it must for a list or a resumed run.
type Command struct {
	// Args begins with the program's name.
	Args []string
	// Files are read by the command, and may be pipes. Folders are read whole. Shards are databases or other homes.
	Files, Folders, Shards []string
	// Outputs are the files and folders that it writes.
	Outputs []string
	// Listens are the addresses of its servers.
	Listens []string
	// ReadsKeys is for a shell. Downloads is for a command that may need cargo's registries, proxies and certificates.
	ReadsStdin, ReadsKeys, Downloads bool
}

// passedVariables are prefixes. Those for cargo, proxies and certificates come from cargoconfig.
var passedVariables = []string{
	"CRATEQUAKE_", "GITHUB_", "GH_", "RUSTUP_", "HOME=", "USER=", "XDG_CONFIG_HOME=", "TERM=", "TZ=", "NO_COLOR=",
}

func (c *Container) planFor(command Command, files *streams) (plan, error) {
	dir, err := os.Getwd()
	if err != nil {
		return plan{}, fault.Input("the current folder cannot be found (%w); go to another", err)
	}
	p := plan{Volume: c.folder, Args: slices.Clone(command.Args), Dir: dir, Folders: command.Folders, Network: networkID()}
	p.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return !hasAnyPrefix(setting, passedVariables...) })
	p.Env = append(p.Env, versionVariable+"="+c.options.Version)
	p.Rustups = toolchain.RustupFolders()
	if err := p.addFiles(command.Files, files); err != nil {
		return p, err
	}
	for _, shard := range command.Shards {
		if isFolder(shard) {
			p.Files = append(p.Files, shard)
			shard = home.At(shard).Database()
		}
		p.Files = append(p.Files, shard, shard+"-wal")
	}
	for _, path := range command.Outputs {
		if err := p.addOutput(path); err != nil {
			return p, err
		}
	}
	if command.Downloads {
		if err := p.addCargo(c.options.Notice); err != nil {
			return p, err
		}
	}
	p.Streams = files.plans
	return p, nil
}

// addFiles hands over a pipe, such as the shell's <(command), as a descriptor, and changes the argument to match.
func (p *plan) addFiles(paths []string, files *streams) error {
	descriptor := 3
	for _, path := range paths {
		if !IsPipe(path) {
			p.Files = append(p.Files, path)
			continue
		}
		pipe, err := os.Open(path)
		if err != nil {
			return fault.Input("%w; check the path", err)
		}
		files.add(stream{Descriptors: []int{descriptor}, Input: true}, pipe, nil)
		for i, arg := range p.Args {
			if before, found := strings.CutSuffix(arg, path); found && (before == "" || strings.HasSuffix(before, "=")) {
				// The command cannot take this for a path of the user's machine, as it could /dev/fd/3.
				p.Args[i] = fmt.Sprintf("%s%s/%d", before, descriptorsFolder, descriptor)
			}
		}
		descriptor++
	}
	return nil
}

// IsPipe tells whether a path leads to something that can be read only once.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/"))
}

// addOutput refuses at the start a path that could not be written at the end, when the work would be lost.
func (p *plan) addOutput(path string) error {
	full, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	nearest := full
	for unix.Access(nearest, unix.F_OK) == unix.ENOENT { //nolint:errorlint // It is a bare number.
		nearest = filepath.Dir(nearest)
	}
	if err := unix.Access(nearest, unix.W_OK); err != nil {
		return fault.Input("cannot write to %s (%w); choose another place", path, err)
	}
	p.Files, p.Outputs = append(p.Files, path), append(p.Outputs, full)
	return nil
}

// addCargo passes on cargo's configuration as it is given to a cargo that downloads: in one file, with absolute paths,
// and with the tokens that the user's credential providers print.
func (p *plan) addCargo(notice func(string)) error {
	config, err := cargoconfig.Load()
	if err != nil {
		return err
	}
	p.CargoConfig = config.FetchTOML()
	p.Env = append(p.Env, config.FetchEnv()...)
	p.Folders = append(p.Folders, config.FetchPaths()...)
	for _, warning := range config.Warnings() {
		notice(warning)
	}
	servers := config.Servers()
	for _, setting := range p.Env {
		_, value, _ := strings.Cut(setting, "=")
		servers = append(servers, value)
	}
	p.Loopback = onLoopback(append(servers, "http://"+config.LoopbackServer()))
	return nil
}

// onLoopback picks out the URLs of servers on this machine, and returns their hosts and ports.
func onLoopback(texts []string) (addresses []string) {
	for _, text := range texts {
		server, err := url.Parse(strings.TrimPrefix(text, "sparse+"))
		if err != nil || !wire.IsLoopback(server.Hostname()) {
			continue
		}
		host := strings.Replace(server.Hostname(), "localhost", "127.0.0.1", 1)
		addresses = append(addresses, net.JoinHostPort(host, cmp.Or(server.Port(), server.Scheme)))
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

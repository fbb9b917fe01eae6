package cargoconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"cratequake/internal/registry/registrytest"
	"cratequake/internal/testenv"
)

func TestRealCargoFetchesAndThenBuildsOffline(t *testing.T) {
	for _, release := range []string{"1.75.0", "1.95.0"} {
		t.Run(release, func(t *testing.T) {
			bin := filepath.Join(testenv.Rust(t, release), "bin")
			mirror, private := registrytest.NewPrivate(t, "mirror-token"), registrytest.NewPrivate(t, "private-token")
			mirror.PublishLibrary("leaf", "1.0.0", "pub fn one() {}")
			mirror.PublishLibrary("mid", "0.2.0", "pub use renamed::one;", `renamed = { package = "leaf", version = "1" }`)
			private.PublishLibrary("ours", "1.0.0", "pub fn two() {}")
			c, err := LoadEnv([]string{
				"CARGO_HOME=" + mirror.CargoHome(),
				"CARGO_REGISTRIES_MY_CORP_INDEX=" + private.Index(), "CARGO_REGISTRIES_MY_CORP_TOKEN=private-token",
			})
			if err != nil {
				t.Fatal(err)
			}
			project, home := t.TempDir(), t.TempDir()
			testenv.WriteFiles(t, project, map[string]string{
				"Cargo.toml": "package = {name = 'p', version = '0.0.0', edition = '2021'}\n" +
					"dependencies = {mid = '0.2', ours = {version = '1', registry = 'my_corp'}}",
				"src/lib.rs": "pub use {mid::one, ours::two};",
			})
			cargo := func(config []byte, env []string, args ...string) {
				testenv.WriteFiles(t, home, map[string]string{"config.toml": string(config)})
				cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "cargo"), args...)
				cmd.Dir, cmd.Env = project, append(env, "CARGO_HOME="+home, "PATH="+bin+":"+os.Getenv("PATH"))
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("cargo %s: %v\n%s", args, err, output)
				}
			}
			cargo(c.FetchTOML(), c.FetchEnv(), "fetch")
			mirror.Close()
			private.Close()
			cargo(c.BuildTOML(), nil, "check", "--frozen")
		})
	}
}

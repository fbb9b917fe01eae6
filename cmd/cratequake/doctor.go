package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"cratequake/internal/files/disk"
	"cratequake/internal/toolchain"
)

// examination is one line of what `doctor` prints.
type examination struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func (a *cli) doctorCommand() *cobra.Command {
	command := &cobra.Command{Use: "doctor", Short: "Check that this machine can run builds, and say what to do if not", Args: takes()}
	image := command.Flags().String("image", "", "the image to try (default slim, else host)")
	command.RunE = a.action(func([]string) error {
		healthy := true
		for _, probe := range []struct {
			name    string
			examine func() (string, error)
		}{
			{"home", a.examineHome}, {"toolchains", a.examineToolchains}, {"docker", a.examineDocker},
			{"sandbox", func() (string, error) { return a.examineSandbox(*image) }},
		} {
			detail, err := probe.examine()
			found, mark := examination{probe.name, err == nil, detail}, "ok"
			if err != nil {
				found.Detail, mark, healthy = err.Error(), "FAIL", false
			}
			if err := answer(a, found, "%-4s  %-10s  %s\n", mark, found.Check, found.Detail); err != nil {
				return err
			}
		}
		if !healthy {
			return exitStatus(exitUnfinished)
		}
		return nil
	})
	return command
}

func (a *cli) examineHome() (string, error) {
	if _, err := a.app.Store(a.ctx); err != nil {
		return "", err
	}
	space, err := disk.Of(a.app.Dirs.Data)
	if err != nil {
		return "", err
	}
	free := float64(space.Available)
	if least := float64(1 << 30); free < least {
		return "", fmt.Errorf("%s has only %s free; run `cratequake gc`, or choose another --home", a.app.Dirs.Data, units.BytesSize(free))
	}
	return fmt.Sprintf("%s, %s free", a.app.Dirs.Data, units.BytesSize(free)), nil
}

func (a *cli) examineToolchains() (string, error) {
	entries, err := a.app.Toolchains().List(a.ctx)
	if err != nil {
		return "", err
	}
	if at := slices.IndexFunc(entries, func(e toolchain.Entry) bool { return e.Problem != "" && e.Origin == toolchain.Linked }); at >= 0 {
		return "", fmt.Errorf("%s: %s; link it again, or remove it", entries[at].Name, entries[at].Problem)
	}
	return fmt.Sprintf("%d on this machine; others are downloaded when needed", len(entries)), nil
}

func (a *cli) examineDocker() (string, error) {
	if _, err := a.app.Machine(a.ctx); err != nil {
		return "", err
	}
	engine := a.app.Engine()
	return fmt.Sprintf("%s, %d cores, %s of memory", engine, engine.CPUs, units.BytesSize(float64(engine.Memory))), nil
}

func (a *cli) examineSandbox(name string) (string, error) {
	machine, err := a.app.Machine(a.ctx)
	if err != nil {
		return "", errors.New("not tried without Docker")
	}
	image, err := machine.Image(a.ctx, name)
	if err != nil {
		return "", err
	}
	if err := machine.TrySandbox(a.ctx, image); err != nil {
		return "", err
	}
	works := fmt.Sprintf("the %s image can compile and run a C program", image.Name)
	if warnings := a.app.Engine().Warnings(); len(warnings) > 0 {
		return works + ", but " + strings.Join(warnings, ". Also, "), nil
	}
	return "the limits are enforced, and " + works, nil
}

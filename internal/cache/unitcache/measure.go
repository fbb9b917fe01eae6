package unitcache

import (
	"context"
	"errors"
	"os"
	"slices"

	"cratequake/images"
	"cratequake/internal/cache/unitcache/wrapper"
	"cratequake/sandbox"
)

// Measure has a container's cargo run rustc through our executable, which prints what each unit took.
// It needs neither a store nor confinement, and may be applied twice.
func Measure(command sandbox.Command) (sandbox.Command, error) {
	const setting = wrapper.Variable + "=" + wrapper.Measurer
	if slices.Contains(command.Env, setting) {
		return command, nil
	}
	executable, err := os.Executable()
	command.Env = append(slices.Clone(command.Env), setting)
	command.Mounts = append(slices.Clone(command.Mounts), sandbox.Mount{Source: executable, Target: wrapper.Measurer})
	return command, err
}

// CheckMeasuring says in one line why Measure cannot work in an image. It starts one container.
func CheckMeasuring(ctx context.Context, engine *sandbox.Engine, image images.Image, owner string) error {
	command, err := Measure(sandbox.Command{Args: []string{wrapper.Measurer, "/bin/sh", "-c", ":"}, Owner: owner})
	if err == nil {
		err = try(ctx, engine, image, command)
	}
	if err != nil && ctx.Err() == nil {
		return errors.New("compile time and memory cannot be measured: " + firstLine(err))
	}
	return err
}

package docker

import (
	"context"
	"errors"

	"cratequake/images"
)

func (d *backend) PackageFor(context.Context, images.Image, string) (string, error) {
	return "", errors.ErrUnsupported
}

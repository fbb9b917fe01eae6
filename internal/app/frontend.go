package app

import (
	"context"

	"cratequake/internal/check"
	"cratequake/internal/experiment"
)

// UseMachine has the app build on a machine that the caller put together, and not on Docker. Call it before any other method.
func (a *App) UseMachine(machine *check.Machine) { a.machine = machine }

// TryBuild names the toolchains that a request for a pull request means now, and downloads neither. Remarks go to notice.
func (a *App) TryBuild(ctx context.Context, request experiment.Request, notice func(string)) (start, end string, err error) {
	pinner := a.pinner()
	pinner.Notice = notice
	return request.Toolchains(ctx, pinner)
}

package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cratequake/internal/files/disk"
)

func fullDisk(dir string) error {
	return fmt.Errorf("the disk of %s is full; free some space, and the fleet continues by itself", dir)
}

// problem says why the fleet cannot work now.
func (c *coordinator) problem() error {
	c.mutex.Lock()
	queueErr, waiting := c.queueErr, c.waitingForRoom
	c.mutex.Unlock()
	switch {
	case waiting > 0:
		return errors.Join(c.resultsWait(), queueErr)
	case queueErr != nil:
		return queueErr
	case !c.link.Conn.IsConnected():
		return errors.New("not connected to NATS")
	case !disk.Fits(c.dirs.Data, 0):
		return fullDisk(c.dirs.Data)
	}
	return nil
}

func (c *coordinator) resultsWait() error {
	return fmt.Errorf("results cannot be stored, because %w", fullDisk(c.dirs.Database()))
}

// countWaiting counts the writes that wait for room, and logs when the first begins to and when the last has ended.
func (c *coordinator) countWaiting(change int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.waitingForRoom == 0 {
		c.log.Warn(c.resultsWait().Error())
	}
	c.waitingForRoom += change
	if c.waitingForRoom == 0 {
		c.log.Info("no result is waiting for disk space any more")
	}
}

// checkQueue repairs the queue, and notes what is still wrong with it.
func (c *coordinator) checkQueue(ctx context.Context) {
	err := c.tryQueue(ctx)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil && c.queueErr == nil:
		c.log.Warn(err.Error())
	case err == nil && c.queueErr != nil:
		c.log.Info("the queue works again")
	}
	c.queueErr = err
}

func (c *coordinator) tryQueue(ctx context.Context) error {
	publishErr := c.publishErr
	c.publishErr = nil
	if c.server != nil {
		if err := c.server.repair(); err != nil {
			return err
		}
	}
	if err := c.requeueLost(ctx); err != nil {
		return fmt.Errorf("the queue does not answer (%w); still trying", err)
	}
	// A server that cannot write still answers questions.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := cmp.Or(c.link.ProbeObjects(ctx), publishErr); err != nil {
		return fmt.Errorf("the queue cannot store anything (%w); check the disk space and the limits of NATS", err)
	}
	return nil
}

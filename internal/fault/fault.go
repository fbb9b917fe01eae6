// Package fault marks errors by who can fix them, which decides exit codes and retries.
package fault

import (
	"errors"
	"fmt"
)

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Input reports something that the user typed or configured wrongly.
// The message is one line that names the cause and the next step.
func Input(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// IsInput tells whether err, or an error that it wraps, came from Input.
func IsInput(err error) bool { return errors.As(err, new(inputError)) }

// Transient marks a failure of the network or the machine, which a later try may not meet.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

// IsTransient tells whether err, or an error that it wraps, came from Transient.
func IsTransient(err error) bool { return errors.As(err, new(transientError)) }

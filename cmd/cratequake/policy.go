package main

import (
	"strings"

	"github.com/spf13/pflag"

	"cratequake/internal/app"
	"cratequake/internal/fault"
	"cratequake/internal/triage"
)

// policyFlags decide what gives exit code 1.
type policyFlags struct {
	accept string
	failOn []string
}

func addPolicyFlags(flags *pflag.FlagSet) *policyFlags {
	f := new(policyFlags)
	flags.StringVar(&f.accept, "accept", "", "a file of accepted causes, which do not count towards the exit code")
	flags.StringSliceVar(&f.failOn, "fail-on", nil, "also exit with 1 for any of: changed, uncompared, slower")
	return f
}

func (f *policyFlags) parse() (policy app.Policy, err error) {
	for _, word := range f.failOn {
		switch strings.TrimSpace(word) {
		case "changed":
			policy.FailOnChanged = true
		case "uncompared":
			policy.FailOnUncompared = true
		case "slower":
			policy.FailOnSlower = true
		case "regressed":
		default:
			return policy, fault.Input("--fail-on cannot be %q; use any of changed, uncompared and slower, separated by commas", word)
		}
	}
	policy.Accepted, err = readAccepted(f.accept)
	return policy, err
}

func readAccepted(path string) (triage.Accepted, error) {
	if path == "" {
		return triage.Accepted{}, nil
	}
	return triage.ReadAccepted(path)
}

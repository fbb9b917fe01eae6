package bot

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cratequake/internal/fault"
)

func TestCommandsInAComment(t *testing.T) {
	for body, want := range map[string]string{
		"@quake check": "check",
		"Let's see.\r\n\r\n@quake  check p=1 \r\nOK": "check p=1",
		"  @Quake:\tCHECK":                           "CHECK",
		"@quake\u00a0ping":                           "ping",
		"@\u200bquake ping":                          "ping",
		"Now:\n     @quake ping":                     "ping",
		"> @quake check\n\nWhy?":                     "",
		"> @quake check\n@quake abort":               "abort",
		"```\n@quake check\n```":                     "",
		"~~~text\n@quake check\n```\n@quake run":     "",
		"````\n```\n@quake check\n```\n````":         "",
		"1. ```sh\n   @quake check\n   ```":          "",
		"```\nlog\n```\r\n@quake ping":               "ping",
		"```inline```\n@quake ping":                  "ping",
		"Like so:\n\n    @quake check":               "",
		"`@quake check`":                             "",
		"<!--\n@quake check\n-->\n@quake ping":       "ping",
		"Could someone ask @quake check?":            "",
		"@quake-two check\n@quakes check\n@quake":    "",
		"@bors try\n@quake abort\n@quake check":      "abort|check",
	} {
		if got := strings.Join(commandsIn(body, "quake"), "|"); got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func TestParseCommand(t *testing.T) {
	for line, want := range map[string]string{
		"check":           "check  []",
		"Check.":          "check  []",
		"cancel name=Foo": "abort Foo []",
		"name=foo p=1":    "edit foo [{p 1}]",
		"run name=foobar start=stable end=beta cap-lints=allow": "run foobar [{start stable} {end beta} {cap-lints allow}]",
		"RUN  Mode = clippy   cap_lints= warn priority =2":      "run  [{mode clippy} {cap-lints warn} {p 2}]",
		"check crates=list:a, b/c, p=1":                         "check  [{crates list:a,b/c} {p 1}]",
		`check end="+rustflags=-Za -Zb"`:                        "check  [{end +rustflags=-Za -Zb}]",
		`check end=+rustflags=“-Za -Zb” "p=1"`:                  "check  [{end +rustflags=-Za -Zb} {p 1}]",
		"check end='+rustflags=--cfg a=\"b\"' `p=1`":            `check  [{end +rustflags=--cfg a="b"} {p 1}]`,
		`check end=+rustflags=-Za\ -Zb`:                         "check  [{end +rustflags=-Za -Zb}]",
		"check crates=https://lists.test/a?b=c":                 "check  [{crates https://lists.test/a?b=c}]",
	} {
		if c, err := parseCommand(line); err != nil || fmt.Sprintf("%s %s %v", c.verb, c.name, c.arguments) != want {
			t.Errorf("%q: got %+v, %v; want %s", line, c, err, want)
		}
	}
	for line, want := range map[string]string{
		"chekc":               `no command "chekc"`,
		"check top-100":       "KEY=VALUE",
		"check image=ubuntu":  "takes no image=",
		"abort p=1":           "takes no p=",
		"check p=1 p=2":       "twice",
		"check name=a name=b": "twice",
		"check start= end=x":  "start= needs a value",
		`check end="beta`:     "not closed",
		"check name=../up":    "not a valid experiment name",
		"name=foo":            "changes nothing",
		`""`:                  "changes nothing",
		"abort\ncheck":        "one command",
	} {
		if _, err := parseCommand(line); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func TestWhatACommentMayName(t *testing.T) {
	s := newScene(t)
	s.options.AllowURLs = []string{"https://lists.test/ours"}
	b := s.prepared()
	try := func(arguments string) (asked settings, _ error) {
		c, err := parseCommand("run " + arguments)
		must(t, err)
		err = b.apply(t.Context(), &asked, c)
		return asked, err
	}
	for _, arguments := range []string{
		"start=1.80 end=Nightly-2026-05-20", "start=master#" + parent + " end=TRY#" + merge, "end=" + merge, "end=new",
		`end="+rustflags=-Znext-solver=globally -C opt-level=3 -Dwarnings --cfg docsrs -Zcrate-attr=feature(never_type)"`,
		"end=+rustflags=-Ctarget-feature=avx2,+fma", "end=+rustflags=-Ctarget-feature=+avx2",
		"end=+rustflags=-Zcodegen-backend=cranelift",
		`end="beta+cargoflags=--release -Zavoid-dev-deps -- -Dclippy::all"`, "end=beta+target=i686-unknown-linux-musl",
		"end=+cargoflags=-Zfix-edition=end=2024,future", "end=beta+patch=time=https://github.com/time-rs/time=main",
		"crates=Top-100", "crates=full", "crates=list:lazy_static,brson/hello-rs", "crates=dependents:serde",
		"crates=https://lists.test/ours/retry.txt", "crates=list:https://lists.test/ours/repo.git",
		"mode=Build-And-Test cap-lints=warn p=-1 ignore-blacklist=true requirement=linux baseline=none budget=2h",
	} {
		if _, err := try(arguments); err != nil {
			t.Errorf("%s: %v", arguments, err)
		}
	}
	for want, refused := range map[string][]string{
		"cannot name a folder": {"end=./stage1", "end=/usr", "end=~/r", "end=..", "candidates=a/b/c"},
		"no such toolchain":    {"end=bta", "candidates=1,bta"},
		"cannot pass": {
			"end=+rustflags=-Clinker=cc", `end="+rustflags=-C linker=cc"`, "end=+rustflags=--codegen=link-arg=x", "end=+rustflags=@flags",
			"end=+rustflags=--sysroot=x", "end=+rustflags=-Zllvm_plugins=x", "end=+rustflags=-Zpre-link-arg=x", "end=+rustflags=-Lx",
			"end=+rustflags=-Zcodegen-backend=x.so", "end=+rustflags=-Zanything=/etc", `end="+rustflags=--cfg @flags"`,
			"end=+rustflags=-Z",
			"end=+cargoflags=--config=build.rustc-wrapper=x", "end=+cargoflags=--manifest-path=x", `end="+cargoflags=-- -Clinker=cc"`,
			"end=+rustdocflags=--test-runtool=x", "candidates=beta+rustflags=-Clinker=cc",
		},
		"target's file":        {"end=+target=custom.json"},
		"must be a repository": {"end=+patch=a=/srv/a", "end=+patch=a=file:///srv/a=main", "end=+patch=a=https://other.test/a=main"},
		"only from these": {
			"crates=https://other.test/ours/x", "crates=http://lists.test/ours/x", "crates=https://lists.test/ours-not/x",
			"crates=https://lists.test/ours/../x", "crates=https://lists.test/ours/%2e%2e/x",
			"crates=https://lists.test.other.test/ours/x",
			"crates=https://lists.test@other.test/ours/x",
		},
		"can list crates": {
			"crates=list:a,./b", "crates=list:/srv/a", "crates=list:file:///srv/a", "crates=list:git@other.test:a/b",
			"crates=list:path/%2Fsrv", "crates=list:https://other.test/a",
		},
		"not a selection":     {"crates=/srv/list.txt", "crates=-", "crates=file:///srv/list.txt"},
		"has no experiment":   {"crates=retry:the-operators"},
		"not a duration":      {"budget=soon", "budget=0", "budget=-1h"},
		"not a priority":      {"p=high", "p=99999999999"},
		"use ":                {"mode=bench", "cap-lints=never", "requirement=windows", "ignore-blacklist=yes"},
		"given to one worker": {"assign=agent:one"},
	} {
		for _, arguments := range refused {
			if _, err := try(arguments); !fault.IsInput(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", arguments, err, want)
			}
		}
	}
	asked, err := try("candidates=7,#8,a/b#9,7,Beta budget=1h30m")
	if got := fmt.Sprint(asked.Candidates, asked.Budget); err != nil || got != "[org/rust#7 org/rust#8 a/b#9 beta] 1h30m0s" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestProgressTellsTheTimeLeft(t *testing.T) {
	resumed := counts{before: 1000, since: 100, total: 1700}
	alone := standing{place: 1, of: 1, building: true, left: resumed.timeLeft(time.Hour)}
	got := progressText(job{State: queued, Done: 1100, Total: 1700}, alone)
	if want := "Done: 1,100 of 1,700 subjects. Time left: 6 hours."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

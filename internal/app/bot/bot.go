// Package bot runs the experiments that comments on GitHub ask for, and reports there.
//
// One loop reads comments, changes the queue and writes to GitHub, so requests go out one at a time, as GitHub asks. Each step is stored
// before the next acts on it, and can be repeated, so the process may be killed at any moment.
package bot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"cratequake/internal/app"
	"cratequake/internal/check"
	"cratequake/internal/experiment"
	"cratequake/internal/fault"
	"cratequake/internal/fleet/wire"
	"cratequake/internal/github"
	"cratequake/internal/report/publish"
	"cratequake/internal/text/redact"
	"cratequake/internal/wait"
	"cratequake/results"
)

// Options are the operator's choices.
type Options struct {
	Repository github.Repository
	// Allow holds logins and ORG/TEAM. AllowURLs holds the addresses under which a comment may name lists and repositories.
	Allow, AllowURLs []string
	// Each report goes into a folder of To, which is served at URL if that is set.
	To, URL string
	Poll    time.Duration
	// Webhook, if set, is the address on which deliveries are taken that are signed with Secret.
	Webhook, Secret string
	// Fleet, if set, does the building.
	Fleet *wire.Access
	// Subjects and Baseline are for commands that name none.
	Subjects experiment.Subjects
	Baseline string
	// Request gives the image and the limits.
	Request experiment.Request
	Tuning  check.Tuning
	// Ready must be set. It is called once, and no comment written after that is missed.
	Ready func(Started)
}

// Started describes a bot that is ready.
type Started struct {
	Name       string `json:"name"`
	Repository string `json:"repository"`
	Webhook    string `json:"webhook,omitempty"`
}

// UsualPoll is also the longest that the bot sleeps.
const UsualPoll = 30 * time.Second

type bot struct {
	Options
	app    *app.App
	store  *results.Store
	queue  *queue
	gitHub *github.Client
	name   string
	// first is the feed as it was at this start. pace is the time between looks at progress, and the first pause after a failure.
	first feed
	pace  time.Duration
	woken chan struct{}
	ended chan *task

	// The loop alone uses the rest.
	tasks  map[string]*task
	cursor github.Cursor
	// GitHub is left alone until quietUntil.
	nextPoll, quietUntil time.Time
	failures             int
	failedPosts          map[string]failedPost
	complaints           map[string]time.Time
}

// Run serves until the context ends, and then returns nil. An experiment that was running resumes at the next start.
func Run(ctx context.Context, a *app.App, options Options) error {
	return newBot(a, options).run(ctx)
}

func newBot(a *app.App, options Options) *bot {
	gitHub := github.NewClient()
	gitHub.Notice = a.Notice
	return &bot{
		Options: options, app: a, gitHub: gitHub, pace: min(options.Poll, UsualPoll),
		woken: make(chan struct{}, 1), ended: make(chan *task),
		tasks: map[string]*task{}, failedPosts: map[string]failedPost{}, complaints: map[string]time.Time{},
	}
}

func (b *bot) run(ctx context.Context) (err error) {
	if err := b.check(); err != nil {
		return err
	}
	if b.queue, err = openQueue(ctx, b.app.Dirs.BotDatabase()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.queue.close()) }()
	if err := b.prepare(ctx); err != nil {
		return err
	}
	started := Started{Name: b.name, Repository: b.Repository.String()}
	if b.Webhook != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", b.Webhook)
		if err != nil {
			return fault.Input("cannot listen for webhooks (%w); give --webhook a free address, such as 127.0.0.1:4281", err)
		}
		server := &http.Server{Handler: b.webhook(ctx), ReadTimeout: 30 * time.Second}
		go func() { _ = server.Serve(listener) }()
		defer func() { _ = server.Close() }()
		started.Webhook = "http://" + listener.Addr().String()
	}
	b.Ready(started)
	b.loop(ctx)
	return nil
}

var loginOrTeam = regexp.MustCompile(`^[A-Za-z0-9][\w-]*(\[bot\]|/\w[\w.-]*)?$`)

func (o Options) check() error {
	for _, allowed := range o.Allow {
		if !loginOrTeam.MatchString(allowed) {
			return fault.Input("--allow cannot be %q; give logins and teams, as in --allow LOGIN,ORG/TEAM", allowed)
		}
	}
	for _, address := range append([]string{o.URL}, o.AllowURLs...) {
		parsed, err := url.Parse(address)
		if address != "" && (err != nil || !isAddress(address) || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "") {
			return fault.Input("%q cannot be used; give --url and --allow-url plain addresses, as in https://example.org/reports/",
				redact.Secrets(address))
		}
	}
	if o.Poll <= 0 {
		return fault.Input("--poll must be above zero, as in 30s")
	}
	_, err := publish.ParseDestination(o.To)
	return err
}

// prepare finds the operator's mistakes before any comment is taken. It waits for a GitHub that does not answer.
func (b *bot) prepare(ctx context.Context) (err error) {
	if b.store, err = b.app.Store(ctx); err != nil {
		return err
	}
	if b.Baseline != "" {
		if _, err := experiment.Find(ctx, b.store, b.Baseline); err != nil {
			return fmt.Errorf("--baseline: %w", err)
		}
	}
	for err = b.introduce(ctx); fault.IsTransient(err); err = b.introduce(ctx) {
		if !wait.For(ctx, b.noteFailure(err)) {
			return ctx.Err()
		}
	}
	if err == nil && b.Fleet == nil {
		_, err = b.app.Machine(ctx)
	}
	return err
}

// introduce learns the bot's name and, at the first start, which comments are old.
func (b *bot) introduce(ctx context.Context) error {
	login, err := b.gitHub.Login(ctx)
	if err != nil {
		return err
	}
	b.name = strings.TrimSuffix(login, "[bot]")
	for _, allowed := range b.Allow {
		if org, team, isTeam := strings.Cut(allowed, "/"); isTeam {
			if err := b.gitHub.CheckTeam(ctx, org, team); err != nil {
				return err
			}
		}
	}
	if b.first, err = b.queue.feed(ctx); err != nil {
		return err
	}
	if b.first.Repository == "" {
		last, err := b.gitHub.NewestComment(ctx, b.Repository)
		if err != nil {
			return err
		}
		b.first = feed{Repository: b.Repository.String(), OldID: last.ID, OldTime: last.Created, Updated: last.Created}
	}
	if !strings.EqualFold(b.first.Repository, b.Repository.String()) {
		return fault.Input("this home's queue belongs to %s; give the bot for %s a --home of its own", b.first.Repository, b.Repository)
	}
	b.cursor.Updated = b.first.Updated
	return b.queue.commit(ctx, saveFeed(b.first))
}

func (b *bot) webhook(ctx context.Context) http.Handler {
	return github.Webhook(b.Repository, b.Secret, func(comment github.Comment) error {
		changes := b.requestsIn(comment)
		if len(changes) == 0 {
			return nil
		}
		defer b.wake()
		return b.queue.commit(ctx, changes...)
	})
}

// wake has the loop go round now.
func (b *bot) wake() {
	select {
	case b.woken <- struct{}{}:
	default:
	}
}

func (b *bot) loop(ctx context.Context) {
	for ctx.Err() == nil {
		b.round(ctx)
		select {
		case <-ctx.Done():
		case <-b.woken:
		case <-time.After(b.pace):
		case t := <-b.ended:
			if err := b.conclude(ctx, t); err != nil && ctx.Err() == nil {
				b.complain(err)
				wait.For(ctx, b.pace)
			}
		}
	}
	for range b.tasks {
		<-b.ended
	}
}

// round takes each step once. Experiments go on whatever becomes of GitHub.
func (b *bot) round(ctx context.Context) {
	mayAsk := !time.Now().Before(b.quietUntil)
	var trouble error
	if mayAsk {
		trouble = b.poll(ctx)
	}
	// A listing that keeps failing must not hold back what a webhook delivered, or a result.
	canGoOn := func() bool { return mayAsk && github.Pause(trouble) == 0 && !github.IsBadToken(trouble) }
	if canGoOn() {
		trouble = errors.Join(trouble, b.answerAll(ctx))
	}
	if err := errors.Join(b.schedule(ctx), b.refresh(ctx)); err != nil && ctx.Err() == nil {
		b.complain(err)
	}
	if canGoOn() {
		trouble = errors.Join(trouble, b.sendPosts(ctx))
	}
	switch {
	case !mayAsk || ctx.Err() != nil:
	case trouble != nil:
		b.quietUntil = time.Now().Add(b.noteFailure(trouble))
	case b.failures > 0:
		b.failures = 0
		clear(b.complaints)
		b.app.Notice("GitHub answers again")
	}
}

// noteFailure tells the operator of a failure with GitHub, and returns how long to leave it alone.
func (b *bot) noteFailure(err error) time.Duration {
	if github.IsBadToken(err) {
		err = errors.New("GitHub refuses the token, which may have expired; set GITHUB_TOKEN to a new one and restart the bot. " +
			"Experiments continue, and their comments are posted after the restart")
	}
	b.complain(err)
	b.failures++
	return max(github.Pause(err), b.pace<<min(b.failures-1, 4))
}

// complain repeats itself once an hour at most.
func (b *bot) complain(err error) {
	if text := redact.Line(err.Error()); time.Since(b.complaints[text]) > time.Hour {
		b.complaints[text] = time.Now()
		b.app.Notice(text)
	}
}

package bot

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver

	"cratequake/internal/fault"
	"cratequake/internal/github"
)

// migrations brings the file from each user_version to the next. A released one is never edited.
var migrations = []string{`
	-- One row: the repository, and how far its comments have been read.
	CREATE TABLE feed (data TEXT NOT NULL);
	-- Comments that address the bot. Their state is new, refused or accepted, and the last is for good.
	CREATE TABLE requests (
		id INTEGER PRIMARY KEY, issue INTEGER NOT NULL, author TEXT NOT NULL, node TEXT NOT NULL,
		line TEXT NOT NULL, edited INTEGER NOT NULL, updated INTEGER NOT NULL, state TEXT NOT NULL);
	CREATE INDEX requests_by_state ON requests (state);
	CREATE TABLE jobs (
		id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, issue INTEGER NOT NULL, active INTEGER NOT NULL, data TEXT NOT NULL);
	CREATE INDEX jobs_by_activity ON jobs (active);
	-- The bot's own comments as they should be.
	CREATE TABLE posts (
		marker TEXT NOT NULL UNIQUE, issue INTEGER NOT NULL, body TEXT NOT NULL,
		comment INTEGER NOT NULL DEFAULT 0, sent INTEGER NOT NULL DEFAULT 0);
	CREATE INDEX posts_by_sending ON posts (sent);`,
}

// queue is the bot's own database. A command's effect, its reply and the mark that it was obeyed are one transaction.
// A failure of the database is transient, so that a request waits for a full disk and is not refused.
type queue struct {
	db   *sql.DB
	lock *flock.Flock
}

func openQueue(ctx context.Context, file string) (*queue, error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return nil, fault.Input("the home folder cannot be used (%w); choose another with --home", err)
	}
	q := &queue{lock: flock.New(file + ".lock")}
	free, err := q.lock.TryLock()
	if err != nil {
		return nil, err
	} else if !free {
		return nil, fault.Input("another bot is using %s; stop it, or give this one a --home of its own", file)
	}
	options := "_txlock=immediate&_pragma=busy_timeout(10000)"
	if q.db, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, OmitHost: true, RawQuery: options}).String()); err != nil {
		return nil, errors.Join(err, q.lock.Close())
	}
	q.db.SetMaxOpenConns(1)
	if err := q.migrate(ctx); err != nil {
		return nil, errors.Join(fault.Input("the bot's queue %s cannot be opened: %w", file, err), q.close())
	}
	return q, nil
}

func (q *queue) close() error { return errors.Join(q.db.Close(), q.lock.Close()) }

func (q *queue) migrate(ctx context.Context) error {
	var version int
	if err := q.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("a newer cratequake wrote it (version %d, and this one knows %d); use that one", version, len(migrations))
	}
	var steps []statement
	for ; version < len(migrations); version++ {
		steps = append(steps, statement{query: migrations[version]}, statement{query: fmt.Sprint("PRAGMA user_version = ", version+1)})
	}
	return q.commit(ctx, steps...)
}

// statement is a change that has yet to be committed.
type statement struct {
	query string
	args  []any
}

// commit makes all the changes or none.
func (q *queue) commit(ctx context.Context, changes ...statement) error {
	tx, err := q.db.BeginTx(ctx, nil)
	if err != nil {
		return fault.Transient(err)
	}
	defer func() { _ = tx.Rollback() }()
	for _, change := range changes {
		if _, err := tx.ExecContext(ctx, change.query, change.args...); err != nil {
			return fault.Transient(fmt.Errorf("the bot's queue cannot be written (%w); check the free space in its home", err))
		}
	}
	return fault.Transient(tx.Commit())
}

// selectJSON decodes the one column of each row.
func selectJSON[T any](ctx context.Context, q *queue, query string, args ...any) (values []T, _ error) {
	rows, err := q.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fault.Transient(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var data []byte
		var value T
		if err := errors.Join(rows.Scan(&data), json.Unmarshal(data, &value)); err != nil {
			return nil, fault.Transient(err)
		}
		values = append(values, value)
	}
	return values, fault.Transient(rows.Err())
}

func encode[T feed | job](value T) string {
	// These types hold nothing that JSON cannot.
	data, _ := json.Marshal(value)
	return string(data)
}

// feed is how far the repository's comments have been read.
type feed struct {
	Repository string `json:"repository"`
	// OldID and OldTime are those of the last comment before the first start.
	OldID   int64     `json:"old_id"`
	OldTime time.Time `json:"old_time"`
	Updated time.Time `json:"updated"`
}

// feed returns the zero value before the first start.
func (q *queue) feed(ctx context.Context) (feed, error) {
	found, err := selectJSON[feed](ctx, q, "SELECT data FROM feed")
	if len(found) == 0 {
		return feed{}, err
	}
	return found[0], err
}

func saveFeed(f feed) statement {
	return statement{"REPLACE INTO feed (rowid, data) VALUES (1, ?)", []any{encode(f)}}
}

// request is a comment that addresses the bot.
type request struct {
	ID           int64
	Issue        int
	Author, Node string
	// Line is what follows the bot's name.
	Line   string
	Edited bool
}

// saveRequest takes a comment that was seen before only if its command has changed, and none of its earlier ones was accepted.
func saveRequest(c github.Comment, line string) statement {
	return statement{`
		INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, 'new')
		ON CONFLICT DO UPDATE SET line = excluded.line, edited = 1, updated = excluded.updated, state = 'new'
		WHERE state != 'accepted' AND line != excluded.line AND updated <= excluded.updated`,
		[]any{c.ID, c.Issue, c.Author, c.Node, line, c.Updated.After(c.Created), c.Updated.Unix()},
	}
}

func (q *queue) newRequests(ctx context.Context) ([]request, error) {
	return selectJSON[request](ctx, q, `
		SELECT json_object('ID', id, 'Issue', issue, 'Author', author, 'Node', node, 'Line', line,
			'Edited', json(iif(edited, 'true', 'false')))
		FROM requests WHERE state = 'new' ORDER BY updated, id`)
}

func acceptRequest(r request) statement {
	return statement{"UPDATE requests SET state = 'accepted' WHERE id = ?", []any{r.ID}}
}

// refuseRequest leaves alone a request that was corrected meanwhile.
func refuseRequest(r request) statement {
	return statement{"UPDATE requests SET state = 'refused' WHERE id = ? AND line = ?", []any{r.ID, r.Line}}
}

func saveJob(j job) statement {
	return statement{`
		INSERT INTO jobs (name, issue, active, data) VALUES (?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET active = excluded.active, data = excluded.data`,
		[]any{j.Name, j.Issue, j.isActive(), encode(j)},
	}
}

// activeJobs lists the jobs that need work, in the order of the queue.
func (q *queue) activeJobs(ctx context.Context) ([]job, error) {
	return selectJSON[job](ctx, q, "SELECT data FROM jobs WHERE active = 1 ORDER BY ifnull(data ->> '$.asked.priority', 0) DESC, id")
}

// job gives a fault.Input for a name that the bot does not know.
func (q *queue) job(ctx context.Context, name string) (job, error) {
	found, err := selectJSON[job](ctx, q, "SELECT data FROM jobs WHERE name = ?", name)
	return only(found, err, fault.Input("the bot has no experiment %q; its comments give their names", name))
}

// lastJob is the one that was last created on an issue.
func (q *queue) lastJob(ctx context.Context, issue int) (job, error) {
	found, err := selectJSON[job](ctx, q, "SELECT data FROM jobs WHERE issue = ? ORDER BY id DESC LIMIT 1", issue)
	return only(found, err, fault.Input("no experiment was started here; start one with check or run, or name another with name="))
}

func only(found []job, err, missing error) (job, error) {
	if err != nil {
		return job{}, err
	} else if len(found) == 0 {
		return job{}, missing
	}
	return found[0], nil
}

// post is a comment of the bot's. Comment is its id on GitHub, once it has one.
type post struct {
	Marker  string
	Issue   int
	Body    string
	Comment int64
}

func savePost(marker string, issue int, body string) statement {
	return statement{`
		INSERT INTO posts (marker, issue, body) VALUES (?, ?, ?)
		ON CONFLICT DO UPDATE SET body = excluded.body, sent = 0 WHERE body != excluded.body`,
		[]any{marker, issue, body},
	}
}

// revisePost changes a post only if there is one.
func revisePost(marker, body string) statement {
	return statement{"UPDATE posts SET body = ?, sent = 0 WHERE marker = ?", []any{body, marker}}
}

func (q *queue) unsentPosts(ctx context.Context) ([]post, error) {
	return selectJSON[post](ctx, q,
		"SELECT json_object('Marker', marker, 'Issue', issue, 'Body', body, 'Comment', comment) FROM posts WHERE sent = 0 ORDER BY rowid")
}

func markSent(p post) statement {
	return statement{"UPDATE posts SET sent = 1, comment = ? WHERE marker = ?", []any{p.Comment, p.Marker}}
}

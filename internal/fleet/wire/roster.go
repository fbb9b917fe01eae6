package wire

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"cratequake/internal/fault"
	"cratequake/internal/files/atomicfile"
	"cratequake/internal/home"
	"cratequake/internal/text/redact"
)

// Role is what credentials allow.
type Role string

// The roles.
const (
	// Worker takes jobs and returns its own results.
	Worker Role = "worker"
	// Submitter submits, follows and cancels experiments.
	Submitter Role = "submitter"
	// Coordinator may do anything.
	Coordinator Role = "coordinator"
)

// ownName names the credentials that a home makes for its own processes.
func ownName(role Role) string {
	if role == Worker {
		return "local"
	}
	return "local-" + string(role)
}

func ownFile(role Role) string { return ownName(role) + ".credentials" }

// coordinatorHost is the name in a coordinator's own certificate. Credentials trust that one certificate, so it serves at any address.
const coordinatorHost = "coordinator.cratequake.invalid"

// Credentials are a member's secret, as a file holds it.
type Credentials struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Seed is a NATS user key.
	Seed string `json:"seed"`
	// Certificate is the coordinator's, in PEM.
	Certificate string `json:"certificate"`
}

// ReadCredentials reads a file that Add wrote.
func ReadCredentials(path string) (Credentials, error) {
	credentials, err := ReadJSON[Credentials](path)
	if err == nil && (!ValidName(credentials.Name) || credentials.Seed == "") {
		err = errors.New("it holds none")
	}
	if err != nil {
		return credentials, fault.Input("%s cannot be read as credentials (%w); make them with `cratequake fleet add`", path, err)
	}
	redact.Remember(credentials.Seed)
	return credentials, nil
}

// Member is what the coordinator knows of credentials. It holds no secret.
type Member struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Key  string `json:"key"`
}

// Roster is a home's list of who may join its fleet. Processes may share it.
type Roster struct{ dir string }

// Dir is the folder of a home's fleet.
func Dir(dirs home.Dirs) string { return filepath.Join(dirs.Data, "fleet") }

// RosterOf finds a home's roster. It creates nothing.
func RosterOf(dirs home.Dirs) Roster { return Roster{filepath.Join(Dir(dirs), "roster")} }

// Path locates one of the roster's files.
func (r Roster) Path(name string) string { return filepath.Join(r.dir, name) }

// The files of a roster.
const (
	MembersFile     = "members.json"
	CertificateFile = "certificate.pem"
	PrivateKeyFile  = "key.pem"
)

// ValidName keeps a name to one token of a NATS subject.
func ValidName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

// Members lists the members by name. It first makes the home's own credentials, if it has none.
func (r Roster) Members() (members []Member, err error) {
	err = r.edit(func(all map[string]Member) error {
		members = slices.SortedFunc(maps.Values(all), func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
		return nil
	})
	return members, err
}

// Add makes credentials, and writes them to a new file that only its owner can read.
func (r Roster) Add(name string, role Role, path string) error {
	if !ValidName(name) {
		return fault.Input("%q is not a valid member name; use up to 64 letters, digits, - and _", name)
	}
	if role != Worker && role != Submitter {
		return fault.Input("there is no role %q; use worker or submitter", role)
	}
	return r.edit(func(all map[string]Member) error {
		if _, taken := all[name]; taken {
			return fault.Input("%s has credentials already; choose another name, or `cratequake fleet revoke %[1]s` first", name)
		}
		if _, err := os.Lstat(path); err == nil {
			return fault.Input("%s already exists; name a new file with --out", path)
		}
		if err := r.enrol(all, name, role, path); err != nil {
			return fault.Input("the credentials cannot be written (%w); name another file with --out", err)
		}
		return nil
	})
}

// Revoke ends a member's credentials. A running coordinator notices at once.
func (r Roster) Revoke(name string) error {
	return r.edit(func(all map[string]Member) error {
		member, found := all[name]
		switch {
		case !found:
			return fault.Input("no credentials are named %q; `cratequake fleet members` lists the existing ones", name)
		case name == ownName(member.Role):
			return fault.Input("%s is used by this home; to replace all credentials, stop the coordinator and remove %s", name, r.dir)
		}
		delete(all, name)
		return nil
	})
}

// Own returns the credentials that a home makes for its own processes.
func (r Roster) Own(role Role) (Credentials, error) {
	if _, err := r.Members(); err != nil {
		return Credentials{}, err
	}
	return ReadCredentials(r.Path(ownFile(role)))
}

// CopyTo copies the roster, which no other process changes meanwhile. It tells whether there is one.
func (r Roster) CopyTo(to Roster) (found bool, err error) {
	if _, err := os.Stat(r.Path(MembersFile)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, r.edit(func(map[string]Member) error {
		names := []string{MembersFile, CertificateFile, PrivateKeyFile, ownFile(Coordinator), ownFile(Submitter), ownFile(Worker)}
		for _, name := range names {
			content, err := os.ReadFile(r.Path(name))
			if err != nil {
				return err
			}
			if err := WriteFile(to.Path(name), content); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Roster) edit(change func(map[string]Member) error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return fault.Input("the home folder cannot be used (%w); choose another with --home", err)
	}
	lock := flock.New(r.Path("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	all, err := ReadJSON[map[string]Member](r.Path(MembersFile))
	before := maps.Clone(all)
	if errors.Is(err, fs.ErrNotExist) {
		all, err = map[string]Member{}, r.makeCertificate()
		for _, role := range []Role{Coordinator, Submitter, Worker} {
			err = errors.Join(err, r.enrol(all, ownName(role), role, r.Path(ownFile(role))))
		}
	}
	if err == nil {
		err = change(all)
	}
	if err != nil || maps.Equal(before, all) {
		return err
	}
	return FillFile(r.Path(MembersFile), atomicfile.JSON(all))
}

func (r Roster) enrol(all map[string]Member, name string, role Role, path string) error {
	certificate, err := os.ReadFile(r.Path(CertificateFile))
	if err != nil {
		return err
	}
	key, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	seed, _ := key.Seed()
	public, _ := key.PublicKey()
	all[name] = Member{Name: name, Role: role, Key: public}
	return FillFile(path, atomicfile.JSON(Credentials{Name: name, Role: role, Seed: string(seed), Certificate: string(certificate)}))
}

func (r Roster) makeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	// It is trusted by itself and not through an authority, so an expiry would only stop the fleet one day.
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: coordinatorHost}, DNSNames: []string{coordinatorHost},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(WriteFile(r.Path(PrivateKeyFile), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})),
		WriteFile(r.Path(CertificateFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}

// NATSConfig is the part of a NATS server's configuration that lets in each member, with its role's rights alone.
func (r Roster) NATSConfig() (string, error) {
	members, err := r.Members()
	return Authorization(members), err
}

// Authorization is NATSConfig for the given members.
func Authorization(members []Member) string {
	var text strings.Builder
	text.WriteString("users = [\n")
	for _, member := range members {
		text.WriteString("  {nkey: " + member.Key)
		if member.Role != Coordinator {
			publish, _ := json.Marshal(mayPublish(member))
			text.WriteString(", permissions: {publish: " + strings.ReplaceAll(string(publish), `\u003e`, ">") +
				`, subscribe: ["` + InboxOf(member.Name) + `.>"]}`)
		}
		text.WriteString("} # " + member.Name + "\n")
	}
	return text.String() + "]\n"
}

func mayPublish(member Member) []string {
	// Objects are read message by message, because the right to make a consumer is the right to have it send anywhere.
	subjects := []string{readObjects}
	for _, op := range OperationsOf(member.Role) {
		subjects = append(subjects, RequestPrefix+member.Name+"."+op)
	}
	if member.Role == Submitter {
		return append(subjects, ObjectSubjects+">", "$JS.API.STREAM.INFO."+ObjectStream, "$JS.API.STREAM.PURGE."+ObjectStream)
	}
	const consumer = JobStream + "." + JobConsumer
	return append(subjects, "$JS.API.CONSUMER.INFO."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+consumer,
		"$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>")
}

// OperationsOf lists what a role may ask.
func OperationsOf(role Role) []string {
	switch role {
	case Worker:
		return []string{OpHeartbeat, OpClaim, OpResult, OpSpec, OpProvide}
	case Submitter:
		return []string{OpOffer, OpSubmit, OpFollow, OpRecord, OpCancel, OpStatus}
	default:
		return nil
	}
}

// DatabaseID is the same for two processes only if they share a home.
func DatabaseID(dirs home.Dirs) string {
	certificate, _ := os.ReadFile(RosterOf(dirs).Path(CertificateFile))
	return fmt.Sprintf("%.16x", sha256.Sum256(append(certificate, dirs.Database()...)))
}

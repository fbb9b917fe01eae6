package publish

import (
	"context"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cratequake/internal/fault"
	"cratequake/internal/httpclient"
	"cratequake/internal/testenv"
)

// loopbackOnly is the transport of all these tests, so that no mistake can reach AWS.
func loopbackOnly() (*http.Transport, error) {
	return &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
				return nil, fmt.Errorf("%s is not on loopback", address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}, nil
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// clearAWS hides the user's own settings. The instance metadata service is one on loopback that must not be asked.
func clearAWS(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", serve(t, func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the instance metadata service was asked for %s", r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
}

var onePage = map[string]string{"index.html": "x"}

const inFuture, inPast = "2999-01-01T00:00:00Z", "2001-01-01T00:00:00Z"

// playSTS lets the key "base" and the web identity "token" assume any role but those named refused and broken.
func playSTS(w http.ResponseWriter, r *http.Request) {
	action, role := r.FormValue("Action"), r.FormValue("RoleArn")
	known := strings.Contains(r.Header.Get("Authorization"), "Credential=base/") || r.FormValue("WebIdentityToken") == "token"
	switch {
	case strings.HasSuffix(role, "/broken"):
		w.WriteHeader(http.StatusServiceUnavailable)
	case !known || strings.HasSuffix(role, "/refused"):
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprint(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>not authorized</Message></Error></ErrorResponse>")
	default:
		_, _ = fmt.Fprintf(w, `<%sResponse><%[1]sResult><Credentials><AccessKeyId>from-sts</AccessKeyId>
			<SecretAccessKey>sts-secret</SecretAccessKey><SessionToken>session</SessionToken><Expiration>%s</Expiration>
			</Credentials></%[1]sResult></%[1]sResponse>`, action, inFuture)
	}
}

func playSSO(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Amz-Sso_bearer_token") != "logged-in" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	_, _ = fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": "from-sso", "secretAccessKey": "sso-secret", "sessionToken": "session",
		"expiration": %d}}`, time.Now().Add(time.Hour).UnixMilli())
}

// playMetadata serves both an EC2 instance's role and a container's.
func playMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
	if !strings.HasSuffix(r.URL.Path, "/role") {
		_, _ = fmt.Fprint(w, "role")
		return
	}
	_, _ = fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": "from-machine", "SecretAccessKey": "machine-secret", "Token": "session",
		"Expiration": %q}`, inFuture)
}

func TestAWSProfiles(t *testing.T) {
	const (
		keys     = "aws_access_key_id = base\naws_secret_access_key = base-secret\n"
		plain    = "[default]\n" + keys
		role     = "[profile base]\n" + keys + "[default]\nsource_profile = base\nrole_arn = arn:aws:iam::123456789012:role/"
		sso      = "[profile me]\nsso_account_id = 123456789012\nsso_role_name = R\nsso_session = "
		sessions = "\n[sso-session in]\nsso_region = eu-west-1\nsso_start_url = https://in.invalid\n" +
			"[sso-session expired]\nsso_region = eu-west-1\nsso_start_url = https://expired.invalid\n" +
			"[sso-session out]\nsso_region = eu-west-1\nsso_start_url = https://out.invalid\n"
		nowhere  = "http://127.0.0.1:9"
		services = "services = own\n[services own]\ns3 =\n  endpoint_url = "
		login    = "aws sso login --profile me"
	)
	// A case succeeds with a signature that has the key and the region, or fails with the problem.
	for name, c := range map[string]struct {
		config, env, key, region, problem string
		transient                         bool
	}{
		"region":               {config: plain + "region = eu-north-1", key: "base", region: "eu-north-1"},
		"region in a variable": {config: plain + "region = eu-north-1", env: "AWS_REGION=auto", key: "base", region: "auto"},
		"saved on Windows":     {config: "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), key: "base"},
		"keys in variables":    {config: plain, env: "AWS_ACCESS_KEY_ID=mine AWS_SECRET_ACCESS_KEY=my-secret", key: "mine"},
		"endpoint":             {config: plain + "endpoint_url = $S3", env: "AWS_ENDPOINT_URL_S3=", key: "base"},
		"endpoint for S3": {
			config: plain + "endpoint_url = " + nowhere + "\n" + services + "$S3", env: "AWS_ENDPOINT_URL_S3=", key: "base",
		},
		"endpoint in a variable": {config: plain + services + nowhere, env: "AWS_ENDPOINT_URL_S3= AWS_ENDPOINT_URL=$S3", key: "base"},
		"endpoint with a path":   {config: plain + "endpoint_url = $S3/x", env: "AWS_ENDPOINT_URL_S3=", problem: "endpoint_url"},
		"bundle":                 {config: plain, env: "AWS_ENDPOINT_URL_S3=$TLS AWS_CA_BUNDLE=$HOME/ca.pem", key: "base"},
		"bundle in a profile":    {config: plain + "ca_bundle = $HOME/ca.pem", env: "AWS_ENDPOINT_URL_S3=$TLS", key: "base"},
		"no bundle":              {config: plain, env: "AWS_ENDPOINT_URL_S3=$TLS", problem: "certificate", transient: true},
		"missing bundle":         {config: plain, env: "AWS_CA_BUNDLE=$HOME/missing.pem", problem: "missing.pem"},
		"role":                   {config: role + "ci", key: "from-sts"},
		"refused role":           {config: role + "refused", problem: "AccessDenied"},
		"STS is down":            {config: role + "broken", env: "AWS_MAX_ATTEMPTS=1", problem: "503", transient: true},
		"role with MFA":          {config: role + "ci\nmfa_serial = arn:aws:iam::1:mfa/me", problem: "aws configure export-credentials"},
		"web identity":           {env: "AWS_WEB_IDENTITY_TOKEN_FILE=$HOME/token AWS_ROLE_ARN=arn:aws:iam::1:role/ci", key: "from-sts"},
		"SSO":                    {config: sso + "in" + sessions, env: "AWS_PROFILE=me", key: "from-sso"},
		"expired SSO":            {config: sso + "expired" + sessions, env: "AWS_PROFILE=me", problem: login},
		"logged out of SSO":      {config: sso + "out" + sessions, env: "AWS_PROFILE=me", problem: login},
		"role from SSO": {
			config: sso + "out" + sessions + "[default]\nsource_profile = me\nrole_arn = arn:aws:iam::1:role/ci", problem: login,
		},
		"process":                {config: "[default]\ncredential_process = cat $HOME/process.json", key: "from-process"},
		"container":              {env: "AWS_CONTAINER_CREDENTIALS_FULL_URI=$METADATA/role", key: "from-machine"},
		"instance":               {env: "AWS_EC2_METADATA_DISABLED=false AWS_EC2_METADATA_SERVICE_ENDPOINT=$METADATA", key: "from-machine"},
		"instance not turned on": {config: "[default]\ndefaults_mode = auto", problem: "AWS_EC2_METADATA_DISABLED=false"},
		"mistyped profile":       {config: plain, env: "AWS_PROFILE=mistyped", problem: "mistyped"},
	} {
		t.Run(name, func(t *testing.T) {
			var signature atomic.Value
			s := newStore(t, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
				if r.Method == http.MethodPut {
					signature.Store(r.Header.Get("Authorization"))
				}
				if strings.HasPrefix(c.key, "from-") && r.Header.Get("X-Amz-Security-Token") != "session" {
					t.Error("the session's token was not sent")
				}
				s3.ServeHTTP(w, r)
			})
			secure := httptest.NewTLSServer(s.handler)
			defer secure.Close()
			home := os.Getenv("HOME")
			fill := strings.NewReplacer("$S3", s.url, "$TLS", secure.URL, "$HOME", home, "$METADATA", serve(t, playMetadata)).Replace
			cached := func(session string) string { return fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte(session))) }
			testenv.WriteFiles(t, home, map[string]string{
				".aws/config": fill(c.config), "token": "token",
				"ca.pem":          string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
				"process.json":    `{"Version": 1, "AccessKeyId": "from-process", "SecretAccessKey": "secret", "SessionToken": "session"}`,
				cached("in"):      `{"accessToken": "logged-in", "expiresAt": "` + inFuture + `"}`,
				cached("expired"): `{"accessToken": "logged-in", "expiresAt": "` + inPast + `"}`,
			})
			usual := "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_ENDPOINT_URL= AWS_ENDPOINT_URL_S3=$S3" +
				" AWS_ENDPOINT_URL_STS=" + serve(t, playSTS) + " AWS_ENDPOINT_URL_SSO=" + serve(t, playSSO) +
				" AWS_ENDPOINT_URL_SSO_OIDC=" + nowhere
			for variable := range strings.FieldsSeq(usual + " " + c.env) {
				name, value, _ := strings.Cut(variable, "=")
				if t.Setenv(name, fill(value)); value == "" {
					must(t, os.Unsetenv(name))
				}
			}

			_, err := publish(t, "s3://reports", onePage)
			if c.problem != "" {
				rightKind := fault.IsTransient(err) == c.transient && fault.IsInput(err) != c.transient
				if !rightKind || !strings.Contains(err.Error(), c.problem) {
					t.Fatalf("want %q, got %v", c.problem, err)
				}
				return
			}
			must(t, err)
			if got := signature.Load().(string); !strings.Contains(got, "Credential="+c.key+"/") || !strings.Contains(got, c.region+"/s3/") {
				t.Errorf("signed with %q", got)
			}
		})
	}
}

// playAmazon sends every connection to a server on loopback, which has its buckets in one region and serves them only there.
func playAmazon(t *testing.T, region string) *http.Client {
	clearAWS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "test-key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Amz-Bucket-Region", region)
		signature := r.Header.Get("Authorization")
		switch {
		case !strings.Contains(r.Host, "."+region+"."):
			w.WriteHeader(http.StatusMovedPermanently)
		case signature != "" && !strings.Contains(signature, "/"+region+"/s3/"):
			w.WriteHeader(http.StatusBadRequest)
		case r.Method != http.MethodPut && !strings.HasSuffix(r.URL.Path, ".html"):
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	transport := server.Client().Transport.(*http.Transport)
	transport.TLSClientConfig.ServerName = "127.0.0.1"
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	httpclient.Transport = func() (*http.Transport, error) { return transport, nil }
	t.Cleanup(func() { httpclient.Transport = loopbackOnly })
	return server.Client()
}

func TestTheLinkNamesTheBucketsRegion(t *testing.T) {
	for _, c := range []struct{ bucket, region, usual, endpoint, want string }{
		{"reports", "us-east-1", "", "", "reports.s3.us-east-1.amazonaws.com"},
		{"reports", "eu-south-2", "", "", "reports.s3.eu-south-2.amazonaws.com"},
		{"reports", "eu-south-2", "eu-south-2", "", "reports.s3.eu-south-2.amazonaws.com"},
		{"reports", "eu-south-2", "us-west-2", "", "reports.s3.eu-south-2.amazonaws.com"},
		{"reports", "eu-south-2", "", "https://s3.amazonaws.com", "reports.s3.eu-south-2.amazonaws.com"},
		{"reports", "eu-south-2", "", "https://s3.eu-south-2.amazonaws.com", "reports.s3.eu-south-2.amazonaws.com"},
		{"reports.example.org", "eu-west-1", "", "", "s3.eu-west-1.amazonaws.com/reports.example.org"},
		{"reports", "us-gov-west-1", "us-gov-east-1", "", "reports.s3.us-gov-west-1.amazonaws.com"},
		{"reports", "cn-north-1", "cn-northwest-1", "", "reports.s3.cn-north-1.amazonaws.com.cn"},
		{"reports", "eusc-de-east-1", "eusc-de-east-1", "", "s3.eusc-de-east-1.amazonaws.eu/reports"},
	} {
		t.Run(fmt.Sprint(c.bucket, " in ", c.region), func(t *testing.T) {
			browser := playAmazon(t, c.region)
			t.Setenv("AWS_REGION", c.usual)
			t.Setenv("AWS_ENDPOINT_URL", c.endpoint)
			got, err := publish(t, "s3://"+c.bucket+"/pr 1", onePage)
			if err != nil || got.URL != "https://"+c.want+"/pr%201/index.html" {
				t.Fatalf("got %+v, %v", got, err)
			}
			page, err := browser.Get(got.URL)
			must(t, err)
			defer page.Body.Close()
			if page.StatusCode != http.StatusOK {
				t.Errorf("the link gives %s", page.Status)
			}
		})
	}
}

package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"cratequake/internal/fault"
	"cratequake/internal/files/fileio"
	"cratequake/internal/httpclient"
	"cratequake/internal/text/decode"
	"cratequake/internal/text/redact"
)

const (
	credentialTimeout = 30 * time.Second
	defaultRegion     = "us-east-1"
)

// awsSettings is what AWS's variables and files say about S3.
type awsSettings struct {
	// region and endpoint are empty unless they are set.
	region, endpoint string
	transport        *http.Transport
	keys             awsKeys
}

func loadAWSSettings(ctx context.Context) (awsSettings, error) {
	shared, err := httpclient.Transport()
	if err != nil {
		return awsSettings{}, err
	}
	env, loaded, err := loadAWSConfig(ctx, shared)
	if errors.As(err, new(config.AssumeRoleTokenProviderNotSetError)) {
		return awsSettings{}, fault.Input("the AWS profile needs an MFA code; set the variables that " +
			"`aws configure export-credentials --format env` prints, and unset AWS_PROFILE")
	} else if err != nil {
		return awsSettings{}, fault.Input("the AWS settings cannot be used (%s); correct the AWS_ variables or the profile in ~/.aws/config",
			redact.Message(err.Error()))
	}
	var profile config.SharedConfig
	for _, source := range loaded.ConfigSources {
		if found, isProfile := source.(config.SharedConfig); isProfile {
			profile = found
		}
	}
	settings := awsSettings{
		region: cmp.Or(env.Region, profile.Region), transport: shared.Clone(), keys: awsKeys{loaded.Credentials, profile},
	}
	// This one has the certificates of AWS_CA_BUNDLE too.
	settings.transport.TLSClientConfig = loaded.HTTPClient.(*awshttp.BuildableClient).GetTransport().TLSClientConfig
	// Only AWS's own S3 client would look for the endpoints that are set for S3 alone.
	if ignored, _, _ := config.GetIgnoreConfiguredEndpoints(ctx, loaded.ConfigSources); !ignored {
		fromEnv, _, _ := env.GetServiceBaseEndpoint(ctx, "S3")
		fromProfile, _, _ := profile.GetServiceBaseEndpoint(ctx, "S3")
		settings.endpoint = cmp.Or(fromEnv, env.BaseEndpoint, fromProfile, profile.BaseEndpoint)
	}
	return settings, nil
}

// loadAWSConfig makes no request. Those for credentials later go through cargo's proxy, as all of ours do.
func loadAWSConfig(ctx context.Context, shared *http.Transport) (config.EnvConfig, aws.Config, error) {
	env, err := config.NewEnvConfig()
	if err != nil {
		return env, aws.Config{}, err
	}
	profiles, removeProfiles, err := decodedCopy(cmp.Or(env.SharedConfigFile, config.DefaultSharedConfigFilename()))
	if err != nil {
		return env, aws.Config{}, err
	}
	defer removeProfiles()
	keys, removeKeys, err := decodedCopy(cmp.Or(env.SharedCredentialsFile, config.DefaultSharedCredentialsFilename()))
	if err != nil {
		return env, aws.Config{}, err
	}
	defer removeKeys()
	client := awshttp.NewBuildableClient().WithTimeout(credentialTimeout).WithTransportOptions(func(t *http.Transport) {
		t.Proxy, t.DialContext, t.TLSClientConfig = shared.Proxy, shared.DialContext, shared.TLSClientConfig.Clone()
		t.TLSClientConfig.RootCAs = t.TLSClientConfig.RootCAs.Clone()
	})
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigFiles([]string{profiles}), config.WithSharedCredentialsFiles([]string{keys}),
		config.WithHTTPClient(client), config.WithLogger(logging.Nop{}), config.WithDefaultRegion(defaultRegion),
		// The instance metadata address is left alone unless the user turns it on. The mode "auto" would ask it too.
		config.WithDefaultsMode(aws.DefaultsModeLegacy),
		config.WithEC2RoleCredentialOptions(func(options *ec2rolecreds.Options) {
			if env.EC2IMDSClientEnableState != imds.ClientEnabled {
				options.Client = noMetadata{}
			}
		}))
	return env, loaded, err
}

// decodedCopy serves AWS's parser, which takes only paths and loses the first profile after a byte-order mark.
// A file that cannot be opened counts as empty there.
func decodedCopy(path string) (copied string, remove func(), err error) {
	saved, err := os.Open(path)
	if err != nil {
		return path, func() {}, nil //nolint:nilerr // see above
	}
	defer func() { _ = saved.Close() }()
	plain, err := fileio.Nameless("")
	if err != nil {
		return "", nil, err
	}
	if _, err := io.Copy(plain, decode.Reader(saved)); err != nil {
		return "", nil, errors.Join(err, plain.Close())
	}
	return fmt.Sprint("/proc/self/fd/", plain.Fd()), func() { _ = plain.Close() }, nil
}

var errNoCredentials = errors.New("found no S3 credentials")

// noMetadata stands in for the instance metadata service, which is the last place where AWS looks for credentials.
type noMetadata struct{}

func (noMetadata) GetMetadata(context.Context, *imds.GetMetadataInput, ...func(*imds.Options)) (*imds.GetMetadataOutput, error) {
	return nil, errNoCredentials
}

// awsKeys gives the S3 client the credentials of AWS's provider, which keeps them and renews them when they expire.
type awsKeys struct {
	provider aws.CredentialsProvider
	profile  config.SharedConfig
}

func (k awsKeys) get(ctx context.Context) (credentials.Value, error) {
	keys, err := k.provider.Retrieve(ctx)
	if err != nil {
		return credentials.Value{}, cmp.Or(ctx.Err(), k.explain(err))
	}
	redact.Remember(keys.SecretAccessKey)
	redact.Remember(keys.SessionToken)
	return credentials.Value{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		SignerType: credentials.SignatureV4,
	}, nil
}

func (k awsKeys) explain(err error) error {
	if errors.Is(err, errNoCredentials) {
		return fault.Input("%w; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "+
			"or AWS_EC2_METADATA_DISABLED=false for the role of an EC2 instance", errNoCredentials)
	}
	// The cause comes last in AWS's long messages.
	problem := "the S3 credentials cannot be obtained (" + redact.Short(redact.Secrets(err.Error()), 1000) + ")"
	// AWS repeats what may pass, and marks the error if it gives up.
	if errors.As(err, new(*retry.MaxAttemptsError)) {
		return fault.Transient(fmt.Errorf("%s; run the command again", problem))
	}
	for profile := &k.profile; profile != nil; profile = profile.Source {
		if profile.SSOAccountID != "" {
			return fault.Input("%s; log in with `aws sso login --profile %s`, or check the profile's role", problem, profile.Profile)
		}
	}
	return fault.Input("%s; check the AWS_ variables, the profile in ~/.aws/config and the role's trust policy", problem)
}

func (k awsKeys) RetrieveWithCredContext(asking *credentials.CredContext) (credentials.Value, error) {
	return k.get(cmp.Or(asking.Context, context.Background()))
}

func (k awsKeys) Retrieve() (credentials.Value, error) { return k.get(context.Background()) }
func (awsKeys) IsExpired() bool                        { return true }

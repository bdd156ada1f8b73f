package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/server"
)

func (a *app) serverRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command against a throw-away server",
		Long: `Start an empty server on a free loopback port, run a command, delete the server and exit with the command's code.

The command finds the server, as root, in RCADM_*, AWS_*, MC_HOST_rcadm and RC_HOST_rcadm, and this program on its PATH.`,
		Example: `  rcadm server run -- sh -c 'rcadm user add alice --policy readwrite && rcadm user list'
  rcadm server run -- mc admin user list rcadm`,
		Args: takes(1, -1),
	}
	// The command's own flags are not ours, with or without the --.
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.settings.Bind(command.Flags()); err != nil {
			return err
		}
		environment, err := a.startThrowAway(command.Context())
		if err != nil {
			return err
		}
		return a.runChild(args, environment)
	}
	return command
}

// startThrowAway returns the environment that leads to a server, which lasts until this command's clean-up.
func (a *app) startThrowAway(ctx context.Context) ([]string, error) {
	settings, err := a.servingConfig()
	if err != nil {
		return nil, err
	}
	settings.Logger = a.serverLogger(slog.LevelWarn)
	if settings.Upstream, err = a.upstream(); err != nil {
		return nil, err
	}
	running, err := a.serveThrowAway(ctx, settings)
	if err != nil {
		return nil, err
	}
	if err := putSelfOnPath(filepath.Dir(running.dataDir)); err != nil {
		return nil, err
	}
	return throwAwayEnvironment(running.host, running.dataDir, running.root), nil
}

// throwAway is a running server, whose data folder lies in a scratch folder of its own.
type throwAway struct {
	host, dataDir string
	root          server.Credentials
}

func (a *app) serveThrowAway(ctx context.Context, settings server.Config) (throwAway, error) {
	scratch, err := os.MkdirTemp("", "rcadm-")
	if err != nil {
		return throwAway{}, err
	}
	a.cleanups = append(a.cleanups, func() error { return os.RemoveAll(scratch) })
	settings.DataDir = filepath.Join(scratch, "data")
	opened, listener, err := a.openAndListen(ctx, settings, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return throwAway{}, err
	}
	// An interrupted command may still need the server to clean up after itself.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	served := make(chan error, 1)
	go func() { served <- opened.Serve(ctx, listener) }()
	a.cleanups = append(a.cleanups, func() error { stop(); return <-served })
	return throwAway{listener.Addr().String(), settings.DataDir, opened.RootCredentials()}, nil
}

// putSelfOnPath changes this process's own PATH, so that the command itself is looked up there too.
func putSelfOnPath(scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A link brings no neighbours to the front of PATH, and has the right name. Making one takes a privilege on Windows.
	directory := filepath.Dir(self)
	if runtime.GOOS != "windows" {
		directory, err = scratch, os.Symlink(self, filepath.Join(scratch, "rcadm"))
	}
	return cmp.Or(err, os.Setenv("PATH", directory+string(os.PathListSeparator)+os.Getenv("PATH")))
}

func throwAwayEnvironment(host, dataDir string, root server.Credentials) []string {
	endpoint := "http://" + host
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), client.DefaultRegion)
	variables := secretfile.Credentials{Endpoint: endpoint, AccessKey: root.AccessKey, SecretKey: root.SecretKey}.Variables()
	for name, value := range map[string]string{
		"RCADM_ENDPOINT": endpoint, "RCADM_ACCESS_KEY": root.AccessKey, "RCADM_SECRET_KEY": root.SecretKey, "RCADM_DATA_DIR": dataDir,
		"AWS_REGION": region, "AWS_DEFAULT_REGION": region, "AWS_EC2_METADATA_DISABLED": "true",
		// rc decodes the credentials in its URL, and mc does not.
		"MC_HOST_rcadm": "http://" + root.AccessKey + ":" + root.SecretKey + "@" + host,
		"RC_HOST_rcadm": "http://" + url.UserPassword(root.AccessKey, root.SecretKey).String() + "@" + host,
	} {
		variables = append(variables, secretfile.Variable{Name: name, Value: value})
	}
	return environmentWith(leadsElsewhere, variables...)
}

// leadsElsewhere picks the variables that would send a tool to another server, or have it sign in as someone else.
func leadsElsewhere(name string) bool {
	return strings.HasPrefix(name, "AWS_ENDPOINT_URL_") || slices.Contains([]string{
		"RCADM_PROFILE", "RCADM_DIALECT", "RCADM_SESSION_TOKEN", "RCADM_SECRET_KEY_FILE", "RCADM_SEALING_KEY", "RCADM_SEALING_KEY_FILE", "RCADM_STORE", "RCADM_STORE_FILE",
		"RCADM_WEB_IDENTITY_TOKEN_FILE", "RCADM_CUSTOM_TOKEN_FILE",
		"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SECURITY_TOKEN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
	}, name)
}

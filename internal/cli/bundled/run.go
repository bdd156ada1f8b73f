package bundled

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/mchost"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/server"
)

func serverRunCommand(env *kit.Env) *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command against a throw-away server",
		Long: `Start an empty server on a free loopback port, run a command, delete the server
and exit with the command's code.

The command finds the server, as root, in RCADM_*, AWS_*, MC_HOST_rcadm and RC_HOST_rcadm,
and this program on its PATH.`,
		Example: `  rcadm server run -- sh -c 'rcadm user add alice --policy readwrite && rcadm user list'
  rcadm server run -- mc admin user list rcadm`,
		Args: kit.Takes(1, -1),
	}
	// The command's own flags are not ours, with or without the --.
	command.Flags().SetInterspersed(false)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := env.Settings.Bind(command.Flags()); err != nil {
			return err
		}
		return runAgainstTemporary(command.Context(), env, args, command.Flags().Changed("s3-upstream"))
	}
	return command
}

func runAgainstTemporary(ctx context.Context, env *kit.Env, argv []string, wantsUpstream bool) error {
	config, err := baseConfig(env)
	if err != nil {
		return err
	}
	config.Logger = env.Logger(slog.LevelWarn)
	// A variable that was set for a gateway must not give a test script a real store.
	if wantsUpstream {
		if config.Upstream, err = upstreamConfig(env); err != nil {
			return err
		}
	}
	running, err := server.StartTemporary(ctx, config)
	if err != nil {
		return err
	}
	env.Defer(running.Close)
	if err := putSelfOnPath(filepath.Join(running.DataDir, "bin")); err != nil {
		return err
	}
	env.Mask(running.Root.SecretKey)
	return env.RunChild(argv, childEnvironment(env, running))
}

// putSelfOnPath changes this process's own PATH, so that the command itself is looked up there too.
func putSelfOnPath(linkFolder string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A link has the right name, and brings no other program to the front of PATH. On Windows it takes a privilege.
	folder := filepath.Dir(self)
	if runtime.GOOS != "windows" {
		folder = linkFolder
		if err := cmp.Or(os.Mkdir(folder, 0o700), os.Symlink(self, filepath.Join(folder, "rcadm"))); err != nil {
			return err
		}
	}
	return os.Setenv("PATH", folder+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func childEnvironment(env *kit.Env, running *server.Running) []string {
	root := running.Root
	host := strings.TrimPrefix(running.URL, "http://")
	region := cmp.Or(env.Variables.Get("AWS_REGION"), env.Variables.Get("AWS_DEFAULT_REGION"), client.DefaultRegion)
	credentials := secretfile.Credentials{Endpoint: running.URL, AccessKey: root.AccessKey, SecretKey: root.SecretKey}
	variables := credentials.Variables()
	for name, value := range map[string]string{
		"PATH":                      os.Getenv("PATH"),
		"RCADM_ENDPOINT":            running.URL,
		"RCADM_ACCESS_KEY":          root.AccessKey,
		"RCADM_SECRET_KEY":          root.SecretKey,
		"RCADM_DATA_DIR":            running.DataDir,
		"AWS_REGION":                region,
		"AWS_DEFAULT_REGION":        region,
		"AWS_EC2_METADATA_DISABLED": "true",
		// rc decodes the credentials in its URL, and mc does not.
		"MC_HOST_rcadm": mchost.Value(running.URL, root.AccessKey, root.SecretKey),
		"RC_HOST_rcadm": "http://" + url.UserPassword(root.AccessKey, root.SecretKey).String() + "@" + host,
	} {
		variables = append(variables, secretfile.Variable{Name: name, Value: value})
	}
	return env.ChildVariables(kit.SelectsServerOrIdentity, variables...)
}

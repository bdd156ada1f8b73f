package bundled

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rcadm/rcadm/internal/cli/kit"
	"github.com/rcadm/rcadm/internal/cli/ui"
	"github.com/rcadm/rcadm/pkg/server"
)

// ServerCommand returns "rcadm server".
func ServerCommand(env *kit.Env) *cobra.Command {
	command := kit.Noun("server", "Run the bundled STS and IAM server",
		serverRunCommand(env),
		serverBackupCommand(env),
		serverRestoreCommand(env),
	)
	command.Long = `Run the bundled STS and IAM server until it is interrupted.
It speaks the admin APIs of both MinIO and RustFS.

Root's credentials come from RCADM_ROOT_USER and RCADM_ROOT_PASSWORD; without them they are generated
and kept in the data folder. Each flag can also be set by RCADM_<NAME>.

SIGHUP reopens the audit log and reloads the certificate.`
	command.Example = `  rcadm server
  rcadm server --address :9443 --tls-cert cert.pem --tls-key key.pem --audit-log audit.jsonl`
	flags := command.Flags()
	settingFlag(flags, "address",
		"listen on this `HOST:PORT`; port 0 picks a free one (default "+server.DefaultAddress+")")
	settingFlag(flags, "metrics-address", "serve Prometheus metrics at /metrics on this `HOST:PORT`")
	declareStoreFlags(flags)
	DeclareTLSFlags(flags)
	declareServingFlags(command.PersistentFlags())
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := env.Settings.Bind(command.Flags()); err != nil {
			return err
		}
		return serve(command.Context(), env)
	}
	return command
}

func serve(ctx context.Context, env *kit.Env) error {
	config, err := serviceConfig(env)
	if err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	running, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	env.Defer(running.Close)
	if err := announce(ctx, env, config, running); err != nil {
		return err
	}
	collectLessOften(env)
	for {
		select {
		case <-hangups:
			LogReload(config.Logger, running.Reload())
		case <-running.Stopped():
			return running.Close()
		case <-ctx.Done():
			return running.Close()
		}
	}
}

// LogReload tells the operator what came of a SIGHUP.
func LogReload(logger *slog.Logger, err error) {
	if err != nil {
		logger.Error("cannot reload; the earlier file stays in use", "error", err)
		return
	}
	logger.Info("reloaded")
}

// announcement gives a script the address, which it may have left to the system.
type announcement struct {
	Endpoint string `json:"endpoint"`
	// DataDir is empty for a replica.
	DataDir  string `json:"dataDir"`
	RootUser string `json:"rootUser"`
	// RootFile is null when root's credentials were given.
	RootFile *string `json:"rootFile"`
	Metrics  *string `json:"metrics"`
}

func announce(ctx context.Context, env *kit.Env, config server.Config, running *server.Running) error {
	result := announcement{Endpoint: running.URL, DataDir: running.DataDir, RootUser: running.Root.AccessKey}
	password := "as given"
	if config.RootUser == "" {
		result.RootFile = new(filepath.Join(running.DataDir, server.RootFile))
		password = "in " + *result.RootFile
	}
	state := ui.Field{Label: "Data folder", Value: ui.Text(running.DataDir)}
	if config.StoreURL != "" {
		state = ui.Field{Label: "Store", Value: ui.Text("PostgreSQL")}
	}
	fields := []ui.Field{
		{Label: "Endpoint", Value: ui.Cell{Text: running.URL, Tone: ui.Strong}},
		state,
		{Label: "Root user", Value: ui.Text(result.RootUser)},
		{Label: "Root password", Value: ui.Cell{Text: password, Tone: ui.Muted}},
	}
	if config.Upstream != nil {
		fields = append(fields, ui.Field{Label: "S3 upstream", Value: ui.Text(config.Upstream.URL)})
	}
	if running.MetricsURL != "" {
		result.Metrics = &running.MetricsURL
		fields = append(fields, ui.Field{Label: "Metrics", Value: ui.Text(running.MetricsURL)})
	}
	return env.UI.Print(ctx, result, func() { env.UI.Fields(fields...) })
}

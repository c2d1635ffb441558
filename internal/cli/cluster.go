package cli

import "github.com/spf13/cobra"

func clusterCommand(in *invocation) *cobra.Command {
	cmd := parent(&cobra.Command{
		Use:   "cluster",
		Short: "Try a cluster on this machine, or move a bus onto one and back",
		Long: `A cluster is several nodes, each an "ordo serve --journal", that keep one bus's
journal on NATS JetStream. One node is active, and a standby takes over if it
is lost. "ordo status" shows a cluster that is running.`,
		Example: `  ordo cluster trial
  ordo cluster import --data ./data --journal nats://a:4222,b:4222,c:4222`,
	})
	cmd.AddCommand(clusterTrialCommand(in), clusterImportCommand(in), clusterExportCommand(in))
	return cmd
}

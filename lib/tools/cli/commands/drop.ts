import type { Command } from 'commander';
import { seriesToDrop } from '../../../engine/jobs/drop.ts';
import { drop } from '../../../engine/jobs/list.ts';
import { requirePipelineItem } from '../../../engine/log/pipeline-item.ts';
import { servicesOf } from '../../../engine/process/runtime.ts';
import type { RemovalFlags } from '../../terminal/flags.ts';
import { addExamples, addRemovalFlags, NOT_DONE } from '../../terminal/flags.ts';
import { printJson, printLine } from '../../terminal/output.ts';
import { withProgress } from '../../terminal/progress.ts';
import type { Terminal } from '../../terminal/terminal.ts';
import { quoted } from '../../terminal/text.ts';
import { deployedVoidStep } from '../deployed-check.ts';
import { findDeployment, portsOf } from '../deployment.ts';
import { showJobs } from '../job-progress.ts';

export function define(command: Command, terminal: Terminal): void {
  addRemovalFlags(command)
    .description('Deletes the rows of a series that the pipeline no longer has. They cannot be brought back.')
    .argument('<series>', 'its ID, as status lists it; put -- before one that starts with a dash')
    .action(async (id: string, flags: RemovalFlags) => {
      const deployment = await findDeployment(flags);
      const { table, report } = servicesOf(portsOf(deployment));
      const folder = { table, report, withCode: deployedVoidStep(deployment.functions.replay) };
      const { metric, version } = await seriesToDrop(table, await requirePipelineItem(table), id);
      if (flags.yes) await withProgress(terminal, (advance) => drop(folder, id, showJobs(advance)));
      if (flags.json) return printJson(terminal, { series: id, metric, version, dropped: flags.yes === true });
      const name = `series ${id}, version ${version} of ${quoted(metric)}`;
      await printLine(terminal, flags.yes ? `Dropped ${name}.` : `This would delete every row of ${name}. ${NOT_DONE}`);
    });
  addExamples(command, 'drop lVkQ3TTiQdSK --stack Orders --yes');
}

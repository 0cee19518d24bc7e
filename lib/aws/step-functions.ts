import { DescribeExecutionCommand, SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { Replays } from '../ports/replays.ts';
import { clientOptions, regionOf } from './clients.ts';
import { isNamed, request } from './request.ts';

export function stepFunctionsReplays(
  stateMachineArn: string,
  client = new SFNClient({ ...clientOptions(), ...regionOf(stateMachineArn) }),
): Replays {
  return {
    async start(name, state) {
      const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify({ state }) });
      try {
        await request((options) => client.send(command, options));
      } catch (error) {
        if (!isNamed(error, 'ExecutionAlreadyExists')) throw error;
      }
    },

    async isRunning(name) {
      const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
      // Without the input and output, the call needs no right to decrypt them.
      const command = new DescribeExecutionCommand({ executionArn, includedData: 'METADATA_ONLY' });
      try {
        return (await request((options) => client.send(command, options))).status === 'RUNNING';
      } catch (error) {
        if (isNamed(error, 'ExecutionDoesNotExist')) return false;
        throw error;
      }
    },
  };
}

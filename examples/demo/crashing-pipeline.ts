import { withCrashes } from './crashes.ts';
import pipeline from './pipeline.ts';

export default withCrashes(pipeline);

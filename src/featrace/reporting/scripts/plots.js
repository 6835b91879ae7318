// All that a page of plots runs.

import { offerFigures } from "./figures.js";

offerFigures();

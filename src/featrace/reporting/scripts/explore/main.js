// Starts the page with sliders.

import { offerFigures } from "../figures.js";
import { descentModel } from "./descent_panel.js";
import { multiviewModel } from "./multiview_panel.js";
import { connect } from "./panel.js";

connect("multiview", multiviewModel);
connect("descent", descentModel);
offerFigures();
